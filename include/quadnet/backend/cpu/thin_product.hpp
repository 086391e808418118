// L' diag(v) R in float for at most a dozen left columns: a small batch that joins a Gram matrix.
//
// In a `CrossProduct`, storing a right column would then take half as long as its products. Here a
// group of left columns stays in L1, and two right ones at a time are formed in registers.
#pragma once

#include <algorithm>
#include <span>

#include "quadnet/backend/cpu/cross_product.hpp"
#include "quadnet/backend/cpu/listed.hpp"

namespace quadnet::detail {

class ThinProduct {
 public:
  /// The registers have no room for shifts, and main effects alone need no forming.
  static bool suits(const StandardColumns& source, std::span<const Column> left,
                    std::span<const Column> right) {
    if (source.rows() < 4096 || std::ssize(left) > height) return false;
    bool products = false;
    for (const Column& z : right) {
      if (z.shift_j != 0 || z.shift_k != 0) return false;
      products = products || z.pair.j > 0;
    }
    return products;
  }

  ThinProduct(const StandardColumns& source, std::span<const Column> left,
              std::span<const Column> right)
      : source_(source), left_(left), right_(right) {}

  void compute(const Eigen::VectorXd& v, const Machine& machine, Sums& out) const {
    const auto add = [&]<class W>(W, const RowBlock& block, const float* weights, Index first,
                                  Index end, double* sums) QUADNET_KERNEL {
      if constexpr (has_refined_kernels(W::bytes > 16))
        add_block<PackOf<W, float>>(block, weights, first, end, sums);
    };
    const Index couples = ceil_div(std::ssize(right_), 2);
    const Eigen::VectorXd sums = sum_over_blocks<float, InstructionSet::avx512>(
        source_, v, 2 * height, couples, machine, add);
    out.resize(std::ssize(left_), std::ssize(right_));
    for (Index i = 0; i < out.rows(); ++i) {
      for (Index k = 0; k < out.cols(); ++k)
        out(i, k) = sums[k / 2 * 2 * height + 2 * i + k % 2] * static_cast<float>(right_[k].scale);
    }
  }

 private:
  static constexpr Index height = 12;
  static constexpr Index stride = max_block_rows + row_unit;

  /// Lists are padded with their last column.
  static const Column& at(std::span<const Column> columns, Index i) {
    return columns[std::min(i, std::ssize(columns) - 1)];
  }

  /// Adds one block's share for the couples of right columns in [first, end).
  template <class P>
  QUADNET_KERNEL void add_block(const RowBlock& block, const float* v, Index first, Index end,
                                double* sums) const {
    constexpr Index group = sizeof(P) == 64 ? 12 : 6;
    const Index ahead = source_.ahead<float>(source_.size());
    Index requested = ahead != 0 ? 0 : source_.size();
    alignas(64) std::array<float, group * stride> left;
    for (Index i = 0; i < std::ssize(left_); i += group) {
      for (Index a = 0; a < group; ++a)
        generate<P>(source_, block, at(left_, i + a), v, &left[a * stride]);
      for (Index c = first; c < end; ++c) {
        const float* due = requested < source_.size()
                               ? feature(block, requested++) + ahead
                               : feature(block, at(right_, 2 * c + 2).pair.k);
        add_tile<P, group>(block, left.data(), at(right_, 2 * c), at(right_, 2 * c + 1), due,
                           sums + 2 * (c * height + i));
      }
    }
  }

  /// out[2 a] += left_a . x and out[2 a + 1] += left_a . y, without the scales of x and y.
  template <class P, Index Group>
  QUADNET_KERNEL void add_tile(const RowBlock& block, const float* left, const Column& x,
                               const Column& y, const float* due, double* out) const {
    const std::array<const float*, 4> u{feature(block, x.pair.j), feature(block, x.pair.k),
                                        feature(block, y.pair.j), feature(block, y.pair.k)};
    const P x_offset = P::constant(static_cast<float>(-x.center));
    const P y_offset = P::constant(static_cast<float>(-y.center));
    P sums[2 * Group] = {};
    for (Index i = 0; i < block.padded; i += P::size) {
      prefetch(due, i);
      const P x_i = x_offset.plus(P::load(u[0] + i), P::load(u[1] + i));
      const P y_i = y_offset.plus(P::load(u[2] + i), P::load(u[3] + i));
      QUADNET_UNROLL
      for (Index a = 0; a < Group; ++a) {
        P l = P::load(left + a * stride + i);
        l.pin();
        sums[2 * a] = sums[2 * a].plus(x_i, l);
        sums[2 * a + 1] = sums[2 * a + 1].plus(y_i, l);
      }
    }
    QUADNET_UNROLL
    for (Index s = 0; s < 2 * Group; s += 4)
      add_sums(sums[s], sums[s + 1], sums[s + 2], sums[s + 3], out + s, out + s);
  }

  [[nodiscard]] QUADNET_KERNEL const float* feature(const RowBlock& block, Index j) const {
    return source_.segment<float>(block, j).data;
  }

  const StandardColumns& source_;
  std::span<const Column> left_, right_;
};

}  // namespace quadnet::detail
