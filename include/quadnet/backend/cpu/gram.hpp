// A Gram matrix in host memory, and its products.
#pragma once

#include <algorithm>
#include <span>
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
  /// The most steps that are added up in T.
  static constexpr Index max_group = 32;

  struct Step {
    const T* column;
    double length;
  };

  /// A few steps, in registers.
  template <class P, int Count>
  struct Group {
    P length[Count];
    const T* column[Count];

    QUADNET_KERNEL explicit Group(const Step* steps) {
      QUADNET_UNROLL
      for (int s = 0; s < Count; ++s) {
        length[s] = P::constant(static_cast<T>(-steps[s].length));
        column[s] = steps[s].column;
      }
    }

    /// `start` less the steps times their columns' entries from i on.
    [[nodiscard]] QUADNET_KERNEL P taken_from(const P& start, Index i) const {
      P sum = start;
      QUADNET_UNROLL
      for (int s = 0; s < Count; ++s) sum = sum.plus(length[s], P::load(column[s] + i));
      return sum;
    }
  };

  explicit GramColumns(const Machine& machine) : machine_(machine) {}

  [[nodiscard]] Index size() const { return std::ssize(columns_); }

  void append(const Sums& rows) {
    const Index old = size();
    const Index total = old + rows.rows();
    if (total > capacity_)
      capacity_ = round_up(total + std::max(total / 5, std::min<Index>(old, 64)), row_unit);
    columns_.resize(total);
    const Split slices = Split::into(total, task_count(2 * real(rows.size())), row_unit);
    parallel_for(slices.count, machine_.threads, [&](Index slice) {
      for (Index s = slices.begin(slice); s < slices.end(slice); ++s) {
        if (columns_[s].bytes() < sizeof(T) * capacity_) reserve(s, s < old ? old : 0);
        T* column = static_cast<T*>(columns_[s].start());
        for (Index t = 0; s >= old && t < s; ++t) column[t] = static_cast<T>(rows(s - old, t));
        for (Index t = std::max(s, old); t < total; ++t) {
          column[t] = static_cast<T>(rows(t - old, s));
        }
      }
    });
  }

  [[nodiscard]] Eigen::MatrixXd submatrix(std::span<const std::int32_t> indices) const {
    Eigen::MatrixXd block(std::ssize(indices), std::ssize(indices));
    for (Index s = 0; s < block.cols(); ++s) {
      const T* from = column(indices[s]);
      for (Index t = 0; t < block.rows(); ++t) block(t, s) = from[indices[t]];
    }
    return block;
  }

  [[nodiscard]] Eigen::VectorXd multiply(const Eigen::VectorXd& d) const {
    const Buffer<Step> steps(size());
    Index count = 0;
    for (Index t = 0; t < size(); ++t) {
      steps[count] = {column(t), -d[t]};
      count += d[t] != 0 ? 1 : 0;
    }
    Eigen::VectorXd product = zeros(size());
    const Buffer<T> partial(padded());
    in_slices(count, [&](Index first, Index end) {
      for (Index s = 0; s < count; s += max_group) {
        std::fill(partial.data() + first, partial.data() + end, T{0});
        subtract(steps.data() + s, std::min(max_group, count - s), first, end, partial.data());
        add_to(product, partial.data(), first, std::min(end, size()));
      }
    });
    return product;
  }

  /// `size` rounded up to whole vectors. The columns are 0 beyond `size`.
  [[nodiscard]] Index padded() const { return round_up(size(), row_unit); }
  [[nodiscard]] const T* column(Index t) const {
    return static_cast<const T*>(columns_[t].start());
  }
  [[nodiscard]] const Machine& machine() const { return machine_; }

  /// out -= the sum of length * column.
  void subtract(const Step* steps, Index count, T* out) const {
    in_slices(count, [&](Index first, Index end) { subtract(steps, count, first, end, out); });
  }

  static void add_to(Eigen::VectorXd& sum, const T* values, Index t, Index end) {
    double* to = sum.data();
    for (; t + 4 <= end; t += 4)
      (Pack<double, 4>::load(to + t) + Pack<double, 4>::load(values + t)).store(to + t);
    for (; t < end; ++t) to[t] += values[t];
  }

 private:
  void reserve(Index s, Index filled) {
    Buffer<T> larger(capacity_);
    std::fill(std::copy_n(column(s), filled, larger.data()), larger.data() + capacity_, T{0});
    columns_[s] = std::move(larger);
  }

  template <class P, int Count>
  QUADNET_KERNEL static void subtract_some(const Step* steps, Index first, Index end, T* out) {
    const Group<P, Count> group(steps);
    for (Index i = first; i < end; i += P::size)
      group.taken_from(P::load(out + i), i).store(out + i);
  }

  void subtract(const Step* steps, Index count, Index first, Index end, T* out) const {
    vectorized(machine_.set, [&]<class W>(W) QUADNET_KERNEL {
      using P = PackOf<W, T>;
      Index s = 0;
      for (; s + 4 <= count; s += 4) subtract_some<P, 4>(&steps[s], first, end, out);
      for (; s < count; ++s) subtract_some<P, 1>(&steps[s], first, end, out);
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
  std::vector<Bytes> columns_;
  Index capacity_ = 0;
};

}  // namespace quadnet::detail
