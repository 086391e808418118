// What every backend in host memory has in common: row vectors, threads and the Gram matrix.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "quadnet/backend/communicator.hpp"
#include "quadnet/backend/cpu/host_gram.hpp"
#include "quadnet/model/memory.hpp"

namespace quadnet::detail {

class HostRows {
 public:
  using Vector = Eigen::VectorXd;
  using Gram = HostGram;

  explicit HostRows(const Machine& machine) : machine_(machine) {}

  [[nodiscard]] static SingleProcess communicator() { return {}; }
  [[nodiscard]] int threads() const { return machine_.threads; }
  [[nodiscard]] int concurrency() const { return machine_.threads; }
  [[nodiscard]] double gram_budget() const { return gram_budget_; }
  [[nodiscard]] static Vector upload(Eigen::VectorXd values) { return values; }

  template <class Step, class... Rest>
  void map(Vector& out, Step step, const Vector& first, const Rest&... rest) const {
    out.resize(first.size());
    const Split chunks = split(first.size());
    parallel_for(chunks.count, machine_.threads, [&](Index chunk) {
      map_rows(step, chunks.begin(chunk), chunks.end(chunk), out.data(), first.data(),
               rest.data()...);
    });
  }

  template <class Step, class... Rest>
  [[nodiscard]] double reduce(Step step, const Vector& first, const Rest&... rest) const {
    const Split chunks = split(first.size());
    std::array<double, max_chunks> partial{};
    parallel_for(chunks.count, machine_.threads, [&](Index chunk) {
      double even = 0;
      double odd = 0;
      Index i = chunks.begin(chunk);
      const Index end = chunks.end(chunk);
      for (; i + 1 < end; i += 2) {
        even += step(first[i], rest[i]...);
        odd += step(first[i + 1], rest[i + 1]...);
      }
      partial[chunk] = even + odd + (i < end ? step(first[i], rest[i]...) : 0);
    });
    return std::accumulate(partial.begin(), partial.end(), 0.0);
  }

 protected:
  [[nodiscard]] const Machine& machine() const { return machine_; }

 private:
  static constexpr Index max_chunks = 16;

  /// Its arguments are copies, which no store can alias.
  template <class Step, class... Value>
  static void map_rows(Step step, Index i, Index end, double* out, const Value*... in) {
    for (; i < end; ++i) out[i] = step(in[i]...);
  }

  static Split split(Index rows) { return Split::into(rows, task_count(real(rows), max_chunks)); }

  Machine machine_;
  double gram_budget_ = std::min(2e9, memory_limit() / 6);
};

}  // namespace quadnet::detail
