// The standardized features, served a block of rows at a time. Floats come from a copy that is
// stored block by block; doubles are standardized on the fly, so the table is never copied for
// them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "quadnet/backend/cpu/simd.hpp"
#include "quadnet/backend/parallel.hpp"
#include "quadnet/backend/table.hpp"
#include "quadnet/backend/types.hpp"

namespace quadnet::detail {

inline constexpr Index max_block_rows = 512;

/// One value for each row of a block.
template <class T>
struct alignas(64) BlockArray : std::array<T, max_block_rows> {};

struct RowBlock {
  Index index = 0;
  Index first = 0;
  Index rows = 0;
  /// `rows` rounded up to `row_unit`. The extra rows hold finite values and must get weight 0.
  Index padded = 0;
};

/// One feature within one block: u = (data - center) * scale. Floats are stored as u.
template <class T>
struct Segment {
  const T* data = nullptr;
  T center = 0;
  T scale = 1;
};

/// Asks for the cache line at data + offset, which need not exist.
template <class T>
QUADNET_KERNEL inline void prefetch(const T* data, Index offset) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data) + offset * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
}

/// Reads a segment in packs.
template <class P>
class Reader {
 public:
  using T = typename P::Scalar;

  Reader() = default;
  QUADNET_KERNEL explicit Reader(const Segment<T>& segment) : data_(segment.data) {
    if constexpr (on_the_fly) {
      center_ = P::constant(segment.center);
      scale_ = P::constant(segment.scale);
    }
  }

  /// Asks memory for the value that lies `ahead` of row i.
  QUADNET_KERNEL void request(Index i, Index ahead) const { prefetch(data_, ahead + i); }

  /// u / scale, for loops that can apply the scale once.
  [[nodiscard]] QUADNET_KERNEL P centered(Index i) const {
    if constexpr (on_the_fly) return P::load(data_ + i) - center_;
    return P::load(data_ + i);
  }
  [[nodiscard]] QUADNET_KERNEL P operator[](Index i) const {
    if constexpr (on_the_fly) return centered(i) * scale_;
    return centered(i);
  }

 private:
  static constexpr bool on_the_fly = std::is_same_v<T, double>;
  const T* data_ = nullptr;
  P center_, scale_;
};

/// The column z of a term within one block.
template <class P>
struct TermSegment {
  using T = typename P::Scalar;
  Reader<P> u_j, u_k;
  P shift_j, shift_k, offset;

  template <class Source>
  QUADNET_KERNEL TermSegment(const Source& source, const RowBlock& block, const Column& column)
      : u_j(source.template segment<T>(block, column.pair.j)),
        u_k(source.template segment<T>(block, column.pair.k)),
        shift_j(P::constant(static_cast<T>(column.shift_j))),
        shift_k(P::constant(static_cast<T>(column.shift_k))),
        offset(P::constant(static_cast<T>(-column.center))) {}

  [[nodiscard]] QUADNET_KERNEL P unscaled(Index i) const {
    const P k = u_k[i];
    return offset.plus(shift_j, k).plus(u_j[i], k + shift_k);
  }
};

/// Copies a block's share of a row vector, converted to T and padded with zeros.
template <class W, class T>
QUADNET_KERNEL inline void load_rows(const double* v, const RowBlock& block, T* to) {
  for_each_pack<PackOf<W, double>>(block.rows, [&]<class P>(const P&, Index i) QUADNET_KERNEL {
    P::load(v + block.first + i).store(to + i);
  });
  std::fill(to + block.rows, to + block.padded, T{0});
}

template <class W, class T>
QUADNET_KERNEL inline void store_rows(const T* from, const RowBlock& block, double* v) {
  for_each_pack<PackOf<W, double>>(block.rows, [&]<class P>(const P&, Index i) QUADNET_KERNEL {
    P::load(from + i).store(v + block.first + i);
  });
}

class StandardColumns {
 public:
  StandardColumns() = default;

  StandardColumns(Table table, std::vector<Standardizer> features, bool with_floats,
                  const Machine& machine)
      : table_(std::move(table)), features_(std::move(features)) {
    const Index n = table_.rows();
    const Index whole = n / row_unit * row_unit;
    float_rows_ = even_block_rows(n);
    double_rows_ = even_block_rows(whole);
    // The last few rows are copied, so that no load reaches past the end of the user's table.
    tail_.resize(whole < n ? row_unit : 0, size());
    for (Index j = 1; j < size() && whole < n; ++j) {
      const Standardizer& feature = features_[j - 1];
      std::fill_n(&tail_(0, j), row_unit, feature.center);
      std::copy_n(table_.column(feature.feature) + whole, n - whole, &tail_(0, j));
    }
    if (with_floats) store_floats(machine);
  }

  [[nodiscard]] Index rows() const { return table_.rows(); }
  /// p + 1, with the constant.
  [[nodiscard]] Index size() const { return std::ssize(features_) + 1; }

  template <class T>
  [[nodiscard]] Index blocks() const {
    if constexpr (std::is_same_v<T, float>) return ceil_div(rows(), float_rows_);
    return ceil_div(rows() / row_unit * row_unit, double_rows_) + (tail_.rows() > 0 ? 1 : 0);
  }

  template <class T>
  [[nodiscard]] QUADNET_OUTLINE RowBlock block(Index b) const {
    constexpr bool floats = std::is_same_v<T, float>;
    const Index end = floats ? rows() : rows() / row_unit * row_unit;
    const Index length = floats ? float_rows_ : double_rows_;
    const Index first = std::min(b * length, end);
    const Index count = first < end ? std::min(length, end - first) : rows() - end;
    return {b, first, count, round_up(count, row_unit)};
  }

  template <class T>
  [[nodiscard]] QUADNET_KERNEL Segment<T> segment(const RowBlock& block, Index j) const {
    if constexpr (std::is_same_v<T, float>) {
      return {float_segment(block.index, j)};
    } else {
      if (j == 0) return {zero_rows.data(), -1, 1};
      const Standardizer& feature = features_[j - 1];
      const double* data = block.rows < row_unit ? tail_.data() + j * row_unit
                                                 : table_.column(feature.feature) + block.first;
      return {data, feature.center, feature.inverse_scale};
    }
  }

  /// Whether the table is too large to stay in cache.
  [[nodiscard]] bool from_memory() const { return rows() * size() > 1'000'000; }

  /// How far it is to the next block, if a pass over so many terms should ask for that while it
  /// works on this one, and otherwise 0. It pays where rows come from memory and a block fits L2.
  template <class T>
  [[nodiscard]] Index ahead(Index terms) const {
    const Index bytes = std::min(size(), 2 * terms) * static_cast<Index>(sizeof(T));
    if (!from_memory() || bytes * max_block_rows > 512 * Index{1024}) return 0;
    return std::is_same_v<T, float> ? size() * float_stride() : double_rows_;
  }

 private:
  static constexpr BlockArray<double> zero_rows{};

  static Index even_block_rows(Index n) {
    return n == 0 ? row_unit : round_up(ceil_div(n, ceil_div(n, max_block_rows)), row_unit);
  }

  /// An odd number of cache lines, so that neighbouring features fall into different cache sets.
  [[nodiscard]] Index float_stride() const { return float_rows_ | row_unit; }

  [[nodiscard]] float* float_segment(Index block, Index j) const {
    return floats_.data() + (block * size() + j) * float_stride();
  }

  void store_floats(const Machine& machine) {
    floats_ = Buffer<float>(blocks<float>() * size() * float_stride());
    const Index tasks = task_count(0.3 * real(floats_.size()));
    const Split bands = Split::into(blocks<float>(), tasks, 8);
    const Split slices = Split::into(size(), ceil_div(tasks, bands.count));
    parallel_for(bands.count * slices.count, machine.threads, [&](Index task) {
      vectorized(machine.set, [&]<class W>(W) QUADNET_KERNEL {
        const Index band = task / slices.count;
        const Index slice = task % slices.count;
        for (Index j = slices.begin(slice); j < slices.end(slice); ++j) {
          for (Index b = bands.begin(band); b < bands.end(band); ++b) {
            store_segment<W>(block<float>(b), j);
          }
        }
      });
    });
  }

  template <class W>
  QUADNET_KERNEL void store_segment(const RowBlock& block, Index j) const {
    float* to = float_segment(block.index, j);
    const Segment<double> from =
        j == 0 ? segment<double>(block, 0)
               : Segment<double>{table_.column(features_[j - 1].feature) + block.first,
                                 features_[j - 1].center, features_[j - 1].inverse_scale};
    using P = PackOf<W, double>;
    const Reader<P> u(from);
    Index i = 0;
    for (; i + P::size <= block.rows; i += P::size) {
      u.request(i, max_block_rows);
      u[i].store(to + i);
    }
    for (; i < block.rows; ++i)
      to[i] = static_cast<float>((from.data[i] - from.center) * from.scale);
    std::fill(to + block.rows, to + block.padded, 0.0F);
  }

  Table table_;
  std::vector<Standardizer> features_;
  Index float_rows_ = row_unit;
  Index double_rows_ = row_unit;
  Eigen::MatrixXd tail_;
  Buffer<float> floats_;
};

}  // namespace quadnet::detail
