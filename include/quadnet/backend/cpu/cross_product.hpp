// L' diag(v) R for two lists of columns that are generated a block of rows at a time: the matrix
// product behind sweeps, moments and Gram matrices.
//
// Vectors run along the rows, so nothing is transposed or packed. A register tile holds the dot
// products of a few left columns, which stay in L2, with four or eight right ones, which stay in
// L1. Sums within a block are in T and sums across blocks in double.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "quadnet/backend/cpu/columns.hpp"

namespace quadnet::detail {

/// Entry (i, k) of the product is wanted if lowest <= k - i <= highest.
struct Band {
  Index lowest = -std::numeric_limits<std::int32_t>::max();
  Index highest = std::numeric_limits<std::int32_t>::max();
};

inline bool is_plain_feature(const Column& column) {
  return column.pair.j == 0 && column.center == 0 && column.scale == 1;
}

/// to = z, or v z if v is given.
template <class P, class T = typename P::Scalar>
QUADNET_KERNEL inline void generate(const StandardColumns& source, const RowBlock& block,
                                    const Column& column, const T* v, T* to) {
  const TermSegment<P> z(source, block, column);
  const P scale = P::constant(static_cast<T>(column.scale));
  const Index rows = block.padded;
  if (v == nullptr && std::is_same_v<T, double> && is_plain_feature(column)) {
    for (Index i = 0; i < rows; i += P::size) z.u_k[i].store(to + i);
  } else if (v == nullptr) {
    for (Index i = 0; i < rows; i += P::size) (z.unscaled(i) * scale).store(to + i);
  } else if (is_plain_feature(column)) {
    for (Index i = 0; i < rows; i += P::size) {
      (z.u_k[i] * P::load(v + i)).store(to + i);
    }
  } else {
    for (Index i = 0; i < rows; i += P::size) {
      (z.unscaled(i) * scale * P::load(v + i)).store(to + i);
    }
  }
}

/// out(a, b) = left_a . right_b for `Height` left columns and `Breadth` right ones, plus what it
/// held unless `fresh`. Meanwhile it asks memory for as many values from `due` on.
template <class P, int Height, int Breadth, class T = typename P::Scalar>
QUADNET_KERNEL inline void multiply_tile(const T* left, Index left_stride, const T* const* right,
                                         Index rows, double* out, Index out_stride, bool fresh,
                                         const T* due) {
  static constexpr std::array<double, 4> nothing{};
  P sums[Height][Breadth] = {};
  for (Index i = 0; i < rows; i += P::size) {
    prefetch(due, i);
    P l[Height];
    QUADNET_UNROLL
    for (int a = 0; a < Height; ++a) l[a] = P::load(left + a * left_stride + i);
    QUADNET_UNROLL
    for (int b = 0; b < Breadth; ++b) {
      P r = P::load(right[b] + i);
      r.pin();
      QUADNET_UNROLL
      for (int a = 0; a < Height; ++a) sums[a][b] = sums[a][b].plus(l[a], r);
    }
  }
  QUADNET_UNROLL
  for (int a = 0; a < Height; ++a) {
    QUADNET_UNROLL
    for (int b = 0; b < Breadth; b += 4) {
      const P* four = sums[a] + b;
      add_sums(four[0], four[1], four[2], four[3], fresh ? nothing.data() : out + b, out + b);
    }
    out += out_stride;
  }
}

template <class T>
class CrossProduct {
 public:
  CrossProduct(const StandardColumns& source, const Eigen::VectorXd& v,
               std::span<const Column> left, std::span<const Column> right, Band band)
      : source_(source), v_(v), left_(left), right_(right), band_(band) {}

  /// Sets the wanted entries of `out`. The others are unspecified.
  void compute(const Machine& machine, Sums& out) const {
    out.resize(std::ssize(left_), std::ssize(right_));
    const Index tasks = task_count(0.01 * real(source_.rows()) * real(out.size()), 32);
    const Index blocks = source_.blocks<T>();
    // With few rows the tasks must come from smaller pieces of the output.
    const Index strips = std::min(ceil_div(tasks, std::max<Index>(1, blocks)), out.rows() / 24);
    const Split lefts =
        Split::into(out.rows(), std::max(strips, ceil_div(out.rows(), left_limit)), left_unit);
    const Split rights = Split::into(out.cols(), ceil_div(out.cols(), right_limit), right_unit);
    const Index pieces = lefts.count * rights.count;
    const Index most_chunks = out.size() > 4000 ? 16 : 32;  // each needs a copy of `out`
    const Split chunks = Split::into(blocks, std::min(tasks / pieces, most_chunks));

    // The first chunk of rows adds up in `out`; the others join it in order.
    const Buffer<double> partial((chunks.count - 1) * out.size());
    const auto place = [&](Index piece) {
      const Index l = piece / rights.count;
      const Index r = piece % rights.count;
      const Index k = std::max(rights.begin(r), lefts.begin(l) + band_.lowest);
      const Index k_end = std::min(rights.end(r), lefts.end(l) + band_.highest);
      return Place{lefts.begin(l), lefts.end(l), k, std::max(k, k_end)};
    };
    const int threads = tasks > 1 ? machine.threads : 1;
    parallel_for(pieces * chunks.count, threads, [&](Index task) {
      const Place at = place(task / chunks.count);
      const Index chunk = task % chunks.count;
      if (at.k == at.k_end) return;
      double* all = chunk > 0 ? &partial[(chunk - 1) * out.size()] : out.data();
      const Target sums{all + at.i * out.cols() + at.k, out.cols()};
      accumulate(machine.set, at, chunks.begin(chunk), chunks.end(chunk), sums);
    });
    parallel_for(chunks.count > 1 ? out.rows() : 0, partial.size() > 50'000 ? threads : 1,
                 [&](Index i) {
                   const Index end = std::min(out.cols(), i + band_.highest + 1);
                   for (Index chunk = 1; chunk < chunks.count; ++chunk) {
                     const double* row = &partial[(chunk - 1) * out.size() + i * out.cols()];
                     for (Index k = std::max<Index>(0, i + band_.lowest); k < end; ++k)
                       out(i, k) += row[k];
                   }
                 });
  }

 private:
  static constexpr Index left_unit = 6;
  static constexpr Index left_limit = 384 / sizeof(T);
  static constexpr Index right_unit = 8;
  static constexpr Index right_limit = 1536;

  struct Place {
    Index i, i_end, k, k_end;
  };

  struct Target {
    double* data;
    Index stride;
  };

  /// Sets `sums` to one piece of the product over some blocks.
  void accumulate(InstructionSet set, const Place& at, Index first_block, Index end_block,
                  Target sums) const {
    const Index rows = at.i_end - at.i;
    for (Index i = 0; i < rows && source_.rows() == 0; ++i)  // no block will set them
      std::fill_n(sums.data + i * sums.stride, at.k_end - at.k, 0.0);
    const Buffer<T> scratch((right_unit + round_up(rows, left_unit)) * stride());
    std::fill(scratch.data() + (right_unit + rows) * stride(), scratch.data() + scratch.size(),
              T{0});
    vectorized<InstructionSet::avx512>(set, [&]<class W>(W) QUADNET_KERNEL {
      for (Index b = first_block; b < end_block; ++b) {
        add_block<W>(source_.block<T>(b), at, scratch.data(), sums, b == first_block);
      }
    });
  }

  /// Between generated columns: an odd number of cache lines, to spread them over the cache's sets.
  [[nodiscard]] Index stride() const {
    return std::min(max_block_rows, round_up(source_.rows(), 2 * row_unit)) + 64 / sizeof(T);
  }

  /// `scratch` has room for `right_unit` right columns, and after them for the left ones.
  template <class W>
  QUADNET_KERNEL void add_block(const RowBlock& block, const Place& at, T* scratch, Target sums,
                                bool fresh) const {
    const Index stride = this->stride();
    T* left = scratch + right_unit * stride;
    using P = PackOf<W, T>;
    // A tile fills the registers. It is low, since L2 cannot deliver more left columns in time.
    constexpr int height = sizeof(P) > 16 ? 3 : 2;
    constexpr int breadth = sizeof(P) == 64 ? 8 : 4;
    // With few features the left columns bring in the whole block, so the next block is due. With
    // many, the next right columns are.
    const Index ahead = source_.ahead<T>(source_.size());
    const bool by_columns = ahead == 0 && source_.from_memory() && source_.size() > 64;
    Index requested = block.first + block.rows < source_.rows() && ahead != 0 ? 0 : source_.size();
    BlockArray<T> v;
    load_rows<W>(v_.data(), block, v.data());
    for (Index i = at.i; i < at.i_end; ++i) {
      generate<P>(source_, block, left_[i], v.data(), left + (i - at.i) * stride);
    }
    std::array<const T*, breadth> right{};
    std::array<double, right_unit * height> edge{};
    // The odd columns come first, where a sweep's triangle is narrow.
    for (Index k = at.k, width = (at.k_end - k - 1) % breadth + 1; k < at.k_end;
         k += width, width = breadth) {
      for (Index c = 0; c < breadth; ++c)
        right[c] = c < width ? fetch<P>(block, right_[k + c], scratch + c * stride) : right[0];
      Index next = 2 * (k + width);  // counts the right columns' features
      const Index next_end = by_columns ? std::min(2 * at.k_end, next + 2 * breadth) : next;
      const Index i_begin = at.i + std::max<Index>(0, k - band_.highest - at.i) / height * height;
      const Index i_end = std::min(at.i_end, k + width - band_.lowest);
      for (Index i = i_begin; i < i_end; i += height) {
        const T* due = right[0];
        if (next < next_end) {
          const Pair pair = right_[next / 2].pair;
          if (pair.j == 0) next |= 1;  // the constant is in cache
          due = source_.segment<T>(block, next++ % 2 == 0 ? pair.j : pair.k).data;
        }
        if (requested < source_.size()) due = source_.segment<T>(block, requested++).data + ahead;
        double* out = sums.data + (i - at.i) * sums.stride + k - at.k;
        const bool whole = i + height <= at.i_end && width == breadth;
        multiply_tile<P, height, breadth>(left + (i - at.i) * stride, stride, right.data(),
                                          block.padded, whole ? out : edge.data(),
                                          whole ? sums.stride : right_unit, fresh || !whole, due);
        if (!whole)
          add_edge(edge.data(), std::min<Index>(height, at.i_end - i), width, {out, sums.stride},
                   fresh);
      }
    }
  }

  QUADNET_OUTLINE static void add_edge(const double* tile, Index rows, Index columns, Target to,
                                       bool fresh) {
    for (Index a = 0; a < rows; ++a, to.data += to.stride) {
      for (Index b = 0; b < columns; ++b)
        to.data[b] = tile[right_unit * a + b] + (fresh ? 0 : to.data[b]);
    }
  }

  template <class P>
  QUADNET_KERNEL const T* fetch(const RowBlock& block, const Column& column, T* spare) const {
    if (std::is_same_v<T, float> && is_plain_feature(column)) {
      return source_.segment<T>(block, column.pair.k).data;
    }
    generate<P>(source_, block, column, static_cast<const T*>(nullptr), spare);
    return spare;
  }

  const StandardColumns& source_;
  const Eigen::VectorXd& v_;
  std::span<const Column> left_, right_;
  Band band_;
};

}  // namespace quadnet::detail
