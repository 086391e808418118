// An epoch of coordinate descent on the rows. Each product is formed on the fly from two features,
// which stay in cache where a stored design would not.
#pragma once

#include <algorithm>
#include <span>

#include "quadnet/backend/cpu/columns.hpp"

namespace quadnet::detail {

/// See `DescendsOnRows` for the contract.
template <class T>
void descend_on_rows(const StandardColumns& source, const Eigen::VectorXd& v,
                     std::span<const Column> columns, const Epoch& epoch,
                     const Eigen::VectorXd& start_gradient, InstructionSet set,
                     Eigen::VectorXd& change) {
  const Buffer<RowBlock> blocks(source.blocks<T>());
  for (Index b = 0; b < blocks.size(); ++b) blocks[b] = source.block<T>(b);
  const Index padded = round_up(source.rows(), row_unit);
  const Buffer<T> scratch(3 * padded);
  change.resize(source.rows());
  T* weights = scratch.data();
  T* changed = weights + padded;
  T* term = changed + padded;
  vectorized(set, [&]<class W>(W) QUADNET_KERNEL {
    using P = PackOf<W, T>;
    static_assert(2 * P::size <= row_unit);
    const RowBlock all{0, 0, source.rows(), padded};
    load_rows<W>(v.data(), all, weights);
    std::fill_n(changed, padded, T{0});
    for (const std::int32_t t : epoch.order) {
      double dot = 0;
      for (Index b = 0; b < blocks.size(); ++b) {
        const RowBlock& block = blocks[b];
        const TermSegment<P> z(source, block, columns[t]);
        T* saved = term + block.first;
        const T* against = changed + block.first;
        const Index rows = block.padded;
        P sums[2] = {};
        const auto add = [&](Index i, int half) QUADNET_KERNEL {
          const P value = z.unscaled(i);
          value.store(saved + i);
          sums[half] = sums[half].plus(value, P::load(against + i));
        };
        for (Index i = 0; i < rows; i += 2 * P::size) {
          add(i, 0);
          add(i + P::size, 1);
        }
        dot += (sums[0] + sums[1]).sum();
      }
      const double gradient = start_gradient[t] - dot * columns[t].scale;
      const double before = epoch.beta[t];
      epoch.beta[t] = epoch.penalty[t].step(before, gradient, epoch.curvature[t]);
      if (epoch.beta[t] == before) continue;
      const P step = P::constant(static_cast<T>((epoch.beta[t] - before) * columns[t].scale));
      for (Index i = 0; i < padded; i += P::size) {
        P::load(changed + i)
            .plus(step * P::load(term + i), P::load(weights + i))
            .store(changed + i);
      }
    }
    store_rows<W>(changed, all, change.data());
  });
}

}  // namespace quadnet::detail
