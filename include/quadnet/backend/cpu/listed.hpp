// Sums and forward products of listed terms. Pairs that share their first feature share its loads.
#pragma once

#include <algorithm>
#include <span>

#include "quadnet/backend/cpu/columns.hpp"
#include "quadnet/backend/panels.hpp"

namespace quadnet::detail {

inline constexpr double listed_nanoseconds = 0.08;

/// `each` sums for `count` terms. add(W{}, block, v, first, end, out) adds one block's share for
/// the terms in [first, end).
template <class T, InstructionSet Widest = InstructionSet::avx2, class Add>
Eigen::VectorXd sum_over_blocks(const StandardColumns& source, const Eigen::VectorXd& v, Index each,
                                Index count, const Machine& machine, const Add& add) {
  const Index tasks = task_count(listed_nanoseconds * real(source.rows()) * real(count), 16);
  const Split chunks = Split::into(source.blocks<T>(), tasks);
  const Split slices = Split::into(count, tasks / chunks.count);
  Eigen::VectorXd partial = zeros(each * count * chunks.count);
  parallel_for(chunks.count * slices.count, machine.threads, [&](Index task) {
    const Index chunk = task / slices.count;
    const Index slice = task % slices.count;
    vectorized<Widest>(machine.set, [&]<class W>(W width) QUADNET_KERNEL {
      BlockArray<T> weights{};
      for (Index b = chunks.begin(chunk); b < chunks.end(chunk); ++b) {
        const RowBlock block = source.block<T>(b);
        load_rows<W>(v.data(), block, weights.data());
        add(width, block, weights.data(), slices.begin(slice), slices.end(slice),
            partial.data() + chunk * each * count);
      }
    });
  });
  for (Index i = partial.size() - 1; i >= each * count; --i)
    partial[i - each * count] += partial[i];
  return padded(partial.data(), each * count, each * count);
}

/// What a pass asks memory for while it reads the second feature of a pair.
template <class T>
class Lookahead {
 public:
  Lookahead(const StandardColumns& source, std::span<const Pair> pairs)
      : source_(source),
        end_(pairs.data() + pairs.size()),
        next_block_(source.ahead<T>(std::ssize(pairs))),
        scattered_(source.from_memory() && source.size() > 64 && !pairs.empty() &&
                   pairs.back().j == 0) {}

  [[nodiscard]] Index next_block() const { return next_block_; }

  /// Main effects read each feature once, in pieces too short for the processor to foresee.
  [[nodiscard]] QUADNET_KERNEL Index from(const RowBlock& block, const Pair* pair) const {
    return scattered_ ? to_later_pair(block, pair) : next_block_;
  }

 private:
  [[nodiscard]] QUADNET_OUTLINE Index to_later_pair(const RowBlock& block, const Pair* pair) const {
    if (pair->k == 0 || end_ - pair <= 4) return next_block_;
    return source_.segment<T>(block, pair[4].k).data - source_.segment<T>(block, pair->k).data;
  }

  const StandardColumns& source_;
  const Pair* end_;
  Index next_block_;
  bool scattered_;
};

/// out[c] += left . u_k for `Count` pairs.
template <class P, int Count, class T = typename P::Scalar>
QUADNET_KERNEL inline void add_dots(const StandardColumns& source, const RowBlock& block,
                                    const Lookahead<T>& lookahead, const T* left, const Pair* pairs,
                                    double* out) {
  static_assert(2 * P::size <= row_unit);
  Reader<P> u[Count];
  Index ahead[Count];
  T scale[Count];
  P sums[Count][2] = {};
  QUADNET_UNROLL
  for (int c = 0; c < Count; ++c) {
    const Segment<T> segment = source.segment<T>(block, pairs[c].k);
    u[c] = Reader<P>(segment);
    ahead[c] = lookahead.from(block, pairs + c);
    scale[c] = segment.scale;
  }
  const auto add = [&](Index i, int half) QUADNET_KERNEL {
    const P l = P::load(left + i);
    QUADNET_UNROLL
    for (int c = 0; c < Count; ++c) {
      sums[c][half] = sums[c][half].plus(l, u[c].centered(i));
    }
  };
  for (Index i = 0; i < block.padded; i += 2 * P::size) {
    if (ahead[0] != 0) {
      QUADNET_UNROLL
      for (int c = 0; c < Count; ++c) u[c].request(i, ahead[c]);
    }
    add(i, 0);
    add(i + P::size, 1);
  }
  QUADNET_UNROLL
  for (int c = 0; c < Count; ++c) out[c] += scale[c] * (sums[c][0] + sums[c][1]).sum();
}

template <class T>
Eigen::VectorXd listed_sums(const StandardColumns& source, const Eigen::VectorXd& v,
                            std::span<const Pair> pairs, const Machine& machine) {
  const Lookahead<T> lookahead(source, pairs);
  const Index ahead = lookahead.next_block();
  const auto add = [&]<class W>(W, const RowBlock& block, const T* weights, Index t, Index end,
                                double* out) QUADNET_KERNEL {
    using P = PackOf<W, T>;
    BlockArray<T> left;
    while (t < end) {
      const Index last = end_of_run(pairs, t, end);
      const Reader<P> u_j(source.segment<T>(block, pairs[t].j));
      for (Index i = 0; i < block.padded; i += P::size) {
        if (ahead != 0) u_j.request(i, ahead);
        (u_j[i] * P::load(weights + i)).store(&left[i]);
      }
      for (; t + 4 <= last; t += 4)
        add_dots<P, 4>(source, block, lookahead, left.data(), &pairs[t], out + t);
      for (; t < last; ++t)
        add_dots<P, 1>(source, block, lookahead, left.data(), &pairs[t], out + t);
    }
  };
  return sum_over_blocks<T>(source, v, 1, std::ssize(pairs), machine, add);
}

inline Moments listed_moments(const StandardColumns& source, const Eigen::VectorXd& v,
                              std::span<const Column> columns, const Machine& machine) {
  const Index count = std::ssize(columns);
  const Index ahead = source.ahead<double>(count);
  const auto add = [&]<class W>(W, const RowBlock& block, const double* weights, Index first,
                                Index end, double* out) QUADNET_KERNEL {
    using P = PackOf<W, double>;
    for (Index t = first; t < end; ++t) {
      const TermSegment<P> term(source, block, columns[t]);
      P sums[2] = {};
      P squares[2] = {};
      for (Index i = 0; i < block.padded; i += 2 * P::size) {
        if (ahead != 0) {
          term.u_j.request(i, ahead);
          term.u_k.request(i, ahead);
        }
        QUADNET_UNROLL
        for (Index half = 0; half < 2; ++half) {
          const P z = term.unscaled(i + half * P::size);
          const P weighted = z * P::load(weights + i + half * P::size);
          sums[half] = sums[half] + weighted;
          squares[half] = squares[half].plus(weighted, z);
        }
      }
      const double scale = columns[t].scale;
      out[2 * t] += (sums[0] + sums[1]).sum() * scale;
      out[2 * t + 1] += (squares[0] + squares[1]).sum() * scale * scale;
    }
  };
  const Eigen::VectorXd sums = sum_over_blocks<double>(source, v, 2, count, machine, add);
  Moments moments(2, count);
  std::copy_n(sums.data(), sums.size(), moments.data());
  return moments;
}

/// partners += the sum of value * u_k over `Count` pairs.
template <class P, int Count, class T = typename P::Scalar>
QUADNET_KERNEL inline void add_partners(const StandardColumns& source, const RowBlock& block,
                                        const Lookahead<T>& lookahead, const Pair* pairs,
                                        const double* values, T* partners) {
  Reader<P> u[Count];
  Index ahead[Count];
  P value[Count];
  QUADNET_UNROLL
  for (int c = 0; c < Count; ++c) {
    const Segment<T> segment = source.segment<T>(block, pairs[c].k);
    u[c] = Reader<P>(segment);
    ahead[c] = lookahead.from(block, pairs + c);
    value[c] = P::constant(static_cast<T>(values[c]) * segment.scale);
  }
  const Index rows = block.padded;
  const auto add = [&](Index i) QUADNET_KERNEL {
    P sum = P::load(partners + i);
    QUADNET_UNROLL
    for (int c = 0; c < Count; ++c) sum = sum.plus(value[c], u[c].centered(i));
    sum.store(partners + i);
  };
  for (Index i = 0; i < rows; i += 2 * P::size) {
    if (ahead[0] != 0) {
      QUADNET_UNROLL
      for (int c = 0; c < Count; ++c) u[c].request(i, ahead[c]);
    }
    add(i);
    add(i + P::size);
  }
}

/// Calls write(W{}, block, out) for each block, with `out` all zeros, and collects the rows.
template <class T, InstructionSet Widest = InstructionSet::avx2, class Write>
void write_blocks(const StandardColumns& source, Index terms, const Machine& machine,
                  Eigen::VectorXd& out, const Write& write) {
  out.resize(source.rows());
  const Split chunks = Split::into(
      source.blocks<T>(), task_count(listed_nanoseconds * real(source.rows()) * real(terms)));
  parallel_for(chunks.count, machine.threads, [&](Index chunk) {
    vectorized<Widest>(machine.set, [&]<class W>(W width) QUADNET_KERNEL {
      BlockArray<T> rows;
      for (Index b = chunks.begin(chunk); b < chunks.end(chunk); ++b) {
        const RowBlock block = source.block<T>(b);
        std::fill_n(rows.data(), round_up(block.padded, 8 * row_unit), T{0});
        write(width, block, rows.data());
        store_rows<W>(rows.data(), block, out.data());
      }
    });
  });
}

template <class T>
void listed_forward(const StandardColumns& source, std::span<const Pair> pairs,
                    const double* values, const Machine& machine, Eigen::VectorXd& out) {
  const Index count = std::ssize(pairs);
  const Lookahead<T> lookahead(source, pairs);
  const Index ahead = lookahead.next_block();
  const auto write = [&]<class W>(W, const RowBlock& block, T* rows) QUADNET_KERNEL {
    using P = PackOf<W, T>;
    BlockArray<T> partners;
    std::fill_n(partners.data(), block.padded, T{0});
    for (Index t = 0; t < count;) {
      const Index last = end_of_run(pairs, t, count);
      const Reader<P> u_j(source.segment<T>(block, pairs[t].j));
      for (; t + 4 <= last; t += 4) {
        add_partners<P, 4>(source, block, lookahead, &pairs[t], values + t, partners.data());
      }
      for (; t < last; ++t) {
        add_partners<P, 1>(source, block, lookahead, &pairs[t], values + t, partners.data());
      }
      for (Index i = 0; i < block.padded; i += P::size) {
        if (ahead != 0) u_j.request(i, ahead);
        P::load(rows + i).plus(u_j[i], P::load(&partners[i])).store(rows + i);
        P{}.store(&partners[i]);
      }
    }
  };
  write_blocks<T>(source, count, machine, out, write);
}

}  // namespace quadnet::detail
