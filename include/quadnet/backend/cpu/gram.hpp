// A Gram matrix in host memory, and coordinate descent on it.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <variant>
#include <vector>

#include "quadnet/backend/buffer.hpp"
#include "quadnet/backend/cpu/simd.hpp"
#include "quadnet/backend/parallel.hpp"
#include "quadnet/backend/types.hpp"

namespace quadnet::detail {

/// Columns are allocated one by one, so that growing never holds two copies of the matrix.
template <class T>
class GramColumns {
 public:
  explicit GramColumns(const Machine& machine) : machine_(machine) {}

  [[nodiscard]] Index size() const { return std::ssize(columns_); }

  void append(const Sums& rows) {
    const Index old = size();
    const Index total = old + rows.rows();
    if (total > capacity_)
      capacity_ = round_up(total + std::max(total / 8, std::min<Index>(old, 64)), row_unit);
    columns_.resize(total);
    const Split slices = Split::into(total, task_count(2 * real(rows.size())), row_unit);
    parallel_for(slices.count, machine_.threads, [&](Index slice) {
      for (Index s = slices.begin(slice); s < slices.end(slice); ++s) {
        if (columns_[s].size() < capacity_) reserve(s, s < old ? old : 0);
        T* column = columns_[s].data();
        for (Index t = 0; s >= old && t < s; ++t) column[t] = static_cast<T>(rows(s - old, t));
        for (Index t = std::max(s, old); t < total; ++t) {
          column[t] = static_cast<T>(rows(t - old, s));
        }
      }
    });
  }

  [[nodiscard]] Eigen::MatrixXd submatrix(std::span<const std::int32_t> indices) const {
    Eigen::MatrixXd block(indices.size(), indices.size());
    for (Index s = 0; s < block.cols(); ++s) {
      const T* column = columns_[indices[s]].data();
      for (Index t = 0; t < block.rows(); ++t) block(t, s) = column[indices[t]];
    }
    return block;
  }

  [[nodiscard]] Eigen::VectorXd multiply(const Eigen::VectorXd& d) const {
    std::vector<Step> steps;
    steps.reserve(size());
    for (Index t = 0; t < size(); ++t) {
      if (d[t] != 0) steps.push_back({columns_[t].data(), -d[t]});
    }
    Eigen::VectorXd product = Eigen::VectorXd::Zero(size());
    const Buffer<T> partial(padded());
    in_slices(std::ssize(steps), [&](Index first, Index end) {
      for (Index s = 0; s < std::ssize(steps); s += max_group) {
        std::fill(partial.data() + first, partial.data() + end, T{0});
        const Index count = std::min(max_group, std::ssize(steps) - s);
        subtract(std::span(steps).subspan(s, count), first, end, partial.data());
        add_to(product, partial.data(), first, std::min(end, size()));
      }
    });
    return product;
  }

  /// Coordinates go in groups. Within one, only the group's own gradients are kept current; then
  /// its steps reach all gradients at once, at several columns for each load and store.
  void descend(const Epoch& epoch, Eigen::VectorXd& gradient) const {
    const Index group = size() >= 2048 ? max_group : 4;
    const Buffer<T> change(padded());
    std::fill_n(change.data(), padded(), T{0});
    std::array<Step, max_group> steps;
    Index pending = 0;
    const auto flush = [&] {
      in_slices(pending, [&](Index first, Index end) {
        subtract({steps.begin(), steps.begin() + pending}, first, end, change.data());
      });
      pending = 0;
    };
    for (Index next = 0; next < std::ssize(epoch.order); next += 4) {
      pending += step_four(epoch, next, gradient.data(), change.data(),
                           {steps.data(), steps.data() + pending})
                     ? 4
                     : 0;
      if (pending == group) flush();
    }
    flush();
    add_to(gradient, change.data(), 0, size());
  }

 private:
  static constexpr Index max_group = 32;

  struct Step {
    const T* column;
    double length;
  };

  [[nodiscard]] Index padded() const { return round_up(size(), row_unit); }

  /// Takes the epoch's four steps from `next` on, and puts them after the `pending` ones. False if
  /// none moved. With a fixed count nothing here branches; a short end repeats its last coordinate.
  bool step_four(const Epoch& epoch, Index next, const double* gradient, const T* change,
                 std::span<Step> pending) const {
    std::array<std::int32_t, 4> terms;
    std::array<double, 4> g;
    QUADNET_UNROLL
    for (Index c = 0; c < 4; ++c) {
      terms[c] = epoch.order[std::min(next + c, std::ssize(epoch.order) - 1)];
      g[c] = gradient[terms[c]] + change[terms[c]];
    }
    for (const Step& step : pending) {
      QUADNET_UNROLL
      for (Index c = 0; c < 4; ++c) g[c] -= step.length * step.column[terms[c]];
    }
    double moved = 0;
    QUADNET_UNROLL
    for (Index c = 0; c < 4; ++c) {
      const std::int32_t t = terms[c];
      const double after = epoch.penalty[t].step(epoch.beta[t], g[c], epoch.curvature[t]);
      const Step step{columns_[t].data(), after - std::exchange(epoch.beta[t], after)};
      QUADNET_UNROLL
      for (Index later = c + 1; later < 4; ++later)
        g[later] -= step.length * step.column[terms[later]];
      pending.data()[std::ssize(pending) + c] = step;
      moved += std::abs(step.length);
    }
    return moved != 0;
  }

  static void add_to(Eigen::VectorXd& sum, const T* values, Index t, Index end) {
    double* to = sum.data();
    for (; t + 4 <= end; t += 4)
      (Pack<double, 4>::load(to + t) + Pack<double, 4>::load(values + t)).store(to + t);
    for (; t < end; ++t) to[t] += values[t];
  }

  void reserve(Index s, Index filled) {
    Buffer<T> larger(capacity_);
    std::fill(std::copy_n(columns_[s].data(), filled, larger.data()), larger.data() + capacity_,
              T{0});
    columns_[s] = std::move(larger);
  }

  template <class P, int Count>
  QUADNET_KERNEL static void subtract_some(const Step* steps, Index first, Index end, T* out) {
    P length[Count];
    const T* column[Count];
    QUADNET_UNROLL
    for (int s = 0; s < Count; ++s) {
      length[s] = P::constant(static_cast<T>(-steps[s].length));
      column[s] = steps[s].column;
    }
    for (Index i = first; i < end; i += P::size) {
      P sum = P::load(out + i);
      QUADNET_UNROLL
      for (int s = 0; s < Count; ++s) {
        sum = sum.plus(length[s], P::load(column[s] + i));
      }
      sum.store(out + i);
    }
  }

  /// out[first, end) -= the sum of length * column.
  void subtract(std::span<const Step> steps, Index first, Index end, T* out) const {
    vectorized(machine_.set, [&]<class W>(W) QUADNET_KERNEL {
      using P = PackOf<W, T>;
      Index s = 0;
      for (; s + 4 <= std::ssize(steps); s += 4) subtract_some<P, 4>(&steps[s], first, end, out);
      for (; s < std::ssize(steps); ++s) subtract_some<P, 1>(&steps[s], first, end, out);
    });
  }

  /// Each entry is computed alike in any slice, so here the number of threads may set the slices.
  template <class Work>
  void in_slices(Index steps, const Work& work) const {
    if (steps * size() < 60'000) return work(0, padded());
    const Split slices = Split::into(padded(), machine_.threads, 8 * row_unit);
    parallel_for(slices.count, machine_.threads,
                 [&](Index slice) { work(slices.begin(slice), slices.end(slice)); });
  }

  Machine machine_;
  std::vector<Buffer<T>> columns_;
  Index capacity_ = 0;
};

/// A `GramMatrix` of floats or of doubles.
class HostGram {
 public:
  HostGram(bool floats, const Machine& machine)
      : columns_(floats ? Columns(GramColumns<float>(machine))
                        : Columns(GramColumns<double>(machine))) {}

  [[nodiscard]] Index size() const {
    return std::visit([](const auto& gram) { return gram.size(); }, columns_);
  }
  void append(const Sums& rows) {
    std::visit([&](auto& gram) { gram.append(rows); }, columns_);
  }
  [[nodiscard]] Eigen::MatrixXd submatrix(std::span<const std::int32_t> indices) const {
    return std::visit([&](const auto& gram) { return gram.submatrix(indices); }, columns_);
  }
  [[nodiscard]] Eigen::VectorXd multiply(const Eigen::VectorXd& d) const {
    return std::visit([&](const auto& gram) { return gram.multiply(d); }, columns_);
  }
  void descend(const Epoch& epoch, Eigen::VectorXd& gradient) const {
    std::visit([&](const auto& gram) { gram.descend(epoch, gradient); }, columns_);
  }

 private:
  using Columns = std::variant<GramColumns<float>, GramColumns<double>>;
  Columns columns_;
};

}  // namespace quadnet::detail
