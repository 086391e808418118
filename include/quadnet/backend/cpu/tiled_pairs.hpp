// Sums and forward products of a long list of pairs, in which each feature occurs many times.
//
// A term costs one load for each multiply-add, so it matters where the load comes from. Rows are
// taken a strip of eight vectors at a time, and the pairs are regrouped by their second feature
// into tiles whose strips stay in L1. A run of pairs that share j keeps u_j in registers.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "quadnet/backend/cpu/listed.hpp"

namespace quadnet::detail {

class TiledPairs {
 public:
  /// Whether regrouping and copying the strips pays.
  static bool suits(const StandardColumns& source, std::span<const Pair> pairs) {
    const Index uses = source.size() <= 56 ? 2 : 6;  // one tile breaks no run
    return source.rows() >= 512 && std::ssize(pairs) >= uses * source.size();
  }

  TiledPairs(const StandardColumns& source, std::span<const Pair> pairs, const Machine& machine)
      : source_(source),
        machine_(machine),
        features_(features_of(pairs, source.size())),
        terms_(std::ssize(pairs)) {
    std::vector<std::int32_t> slot(source.size());
    for (std::int32_t s = 0; s < std::ssize(features_); ++s) slot[features_[s]] = s;
    const Index tiles =
        ceil_div(std::ssize(features_), machine.set == InstructionSet::avx512 ? 56 : 70);
    const auto width = static_cast<std::int32_t>(ceil_div(std::ssize(features_), tiles));
    std::vector<std::int32_t> next(tiles + 1);
    for (const Pair pair : pairs) ++next[slot[pair.k] / width + 1];
    for (Index tile = 1; tile < tiles; ++tile) next[tile] += next[tile - 1];
    for (std::int32_t t = 0; t < size(); ++t) {
      const auto [j, k] = pairs[t];
      terms_[next[slot[k] / width]++] = {slot[j], slot[k], t};
    }
    next.pop_back();
    tile_ends_ = std::move(next);
    for (std::int32_t t = size(); t-- > 0;) {
      const bool last = t + 1 == size() || terms_[t + 1].j != terms_[t].j;
      terms_[t].end_of_run = last ? t + 1 : terms_[t + 1].end_of_run;
    }
  }

  template <class T>
  [[nodiscard]] Eigen::VectorXd sums(const Eigen::VectorXd& v) const {
    const auto add = [&]<class W>(W, const RowBlock& block, const T* weights, Index first,
                                  Index end, double* out) QUADNET_KERNEL {
      using P = PackOf<W, T>;
      const Buffer<T> partial(std::min(piece, end - first) * P::size);
      for (; first < end; first += piece) {
        const Index last = std::min(first + piece, end);
        std::fill_n(partial.data(), partial.size(), T{0});
        for_each_strip<P>(block, [&](const T* strip, Index row) QUADNET_KERNEL {
          add_sums_of<P>(strip, weights + row, first, last, partial.data());
        });
        for (Index t = first; t < last; ++t) {
          out[terms_[t].place] += P::load(partial.data() + (t - first) * P::size).sum();
        }
      }
    };
    return sum_over_blocks<T, widest<T>>(source_, v, 1, size(), machine_, add);
  }

  template <class T>
  void forward(const double* values, Eigen::VectorXd& out) const {
    const Buffer<T> ordered(size());
    for (Index t = 0; t < size(); ++t) ordered[t] = static_cast<T>(values[terms_[t].place]);
    const auto write = [&]<class W>(W, const RowBlock& block, T* rows) QUADNET_KERNEL {
      using P = PackOf<W, T>;
      for_each_strip<P>(block, [&](const T* strip, Index row) QUADNET_KERNEL {
        Index first = 0;
        for (const Index end : tile_ends_)
          add_forward<P>(strip, ordered.data(), std::exchange(first, end), end, rows + row);
      });
    };
    write_blocks<T, widest<T>>(source_, size(), machine_, out, write);
  }

 private:
  template <class T>
  static constexpr InstructionSet widest =
      std::is_same_v<T, float> ? InstructionSet::avx512 : InstructionSet::avx2;
  static constexpr Index packs = 8;
  /// The most terms whose partial sums a thread holds at once.
  static constexpr Index piece = 32'768;

  /// j and k count among the features in use. `place` is the index in the caller's list.
  struct Entry {
    std::int32_t j = 0, k = 0, place = 0, end_of_run = 0;
  };

  [[nodiscard]] std::int32_t size() const { return static_cast<std::int32_t>(terms_.size()); }

  /// Calls visit(strip, first row), where `strip` holds those rows of each feature in use.
  template <class P, class Visit, class T = typename P::Scalar>
  QUADNET_KERNEL void for_each_strip(const RowBlock& block, const Visit& visit) const {
    constexpr Index length = packs * P::size;
    if constexpr (has_refined_kernels(sizeof(P) > 16)) {
      const Buffer<T> strip(std::ssize(features_) * length);
      for (Index row = 0; row < block.padded; row += length) {
        const Index rows = std::min(length, block.padded - row);
        T* to = strip.data();
        for (const std::int32_t j : features_) {
          const Segment<T> segment = source_.segment<T>(block, j);
          const Reader<P> u(segment);
          QUADNET_UNROLL
          for (Index i = 0; i < length; i += P::size, to += P::size) {
            if (i * sizeof(T) % 64 == 0) prefetch(segment.data, row + rows + i);
            (i < rows ? u[row + i] : P{}).store(to);
          }
        }
        visit(strip.data(), row);
      }
    }
  }

  template <class P, class T = typename P::Scalar>
  QUADNET_KERNEL void add_sums_of(const T* strip, const T* weights, Index t, Index end,
                                  T* partial) const {
    const Entry* terms = terms_.data();
    while (t < end) {
      const T* u_j = strip + terms[t].j * packs * P::size;
      P left[packs];
      QUADNET_UNROLL
      for (Index r = 0; r < packs; ++r) {
        left[r] = P::load(u_j + r * P::size) * P::load(weights + r * P::size);
      }
      const Index last = std::min<Index>(end, terms[t].end_of_run);
      for (; t < last; ++t, partial += P::size) {
        const T* u_k = strip + terms[t].k * packs * P::size;
        P sums[4];
        QUADNET_UNROLL
        for (Index r = 0; r < 4; ++r) sums[r] = left[r] * P::load(u_k + r * P::size);
        QUADNET_UNROLL
        for (Index r = 4; r < 8; ++r)
          sums[r - 4] = sums[r - 4].plus(left[r], P::load(u_k + r * P::size));
        (P::load(partial) + (sums[0] + sums[1]) + (sums[2] + sums[3])).store(partial);
      }
    }
  }

  /// A tile is added up by itself, so that no sum is longer than the rounding bound assumes.
  template <class P, class T = typename P::Scalar>
  QUADNET_KERNEL void add_forward(const T* strip, const T* values, Index t, Index end,
                                  T* out) const {
    P tile[packs] = {};
    const Entry* terms = terms_.data();
    while (t < end) {
      const T* u_j = strip + terms[t].j * packs * P::size;
      P partners[packs] = {};
      for (const Index last = std::min<Index>(end, terms[t].end_of_run); t < last; ++t) {
        const T* u_k = strip + terms[t].k * packs * P::size;
        const P value = P::all(values[t]);
        QUADNET_UNROLL
        for (Index r = 0; r < packs; ++r) {
          partners[r] = partners[r].plus(value, P::load(u_k + r * P::size));
        }
      }
      QUADNET_UNROLL
      for (Index r = 0; r < packs; ++r) {
        tile[r] = tile[r].plus(partners[r], P::load(u_j + r * P::size));
      }
    }
    QUADNET_UNROLL
    for (Index r = 0; r < packs; ++r)
      (P::load(out + r * P::size) + tile[r]).store(out + r * P::size);
  }

  const StandardColumns& source_;
  Machine machine_;
  std::vector<std::int32_t> features_;
  Buffer<Entry> terms_;
  std::vector<std::int32_t> tile_ends_;
};

}  // namespace quadnet::detail
