// The two passes of statistics.hpp, vectorized. The second reads its feature from cache.
#pragma once

#include <cmath>
#include <vector>

#include "quadnet/backend/cpu/columns.hpp"
#include "quadnet/backend/parallel.hpp"
#include "quadnet/backend/statistics.hpp"
#include "quadnet/backend/table.hpp"

namespace quadnet::detail {

/// The loads of one feature and its weights. The last pack repeats the last row with weight 0.
template <class P>
struct WeightedColumn {
  const double* x;
  const double* w;
  Index rows;

  /// Calls body(x, w, turn) with turns 0 and 1, so that sums need not wait for each other.
  /// Meanwhile it asks memory for as many values from x + `ahead` on.
  template <class Body>
  QUADNET_KERNEL void for_each(Index ahead, const Body& body) const {
    Index i = 0;
    for (; i + 2 * P::size <= rows; i += 2 * P::size) {
      prefetch(x, ahead + i);
      body(P::load(x + i), P::load(w + i), 0);
      body(P::load(x + i + P::size), P::load(w + i + P::size), 1);
    }
    for (; i < rows; i += P::size) {
      P values = P::all(x[rows - 1]);
      P weights{};
      for (int lane = 0; lane < P::size && i + lane < rows; ++lane) {
        values.v[lane] = x[i + lane];
        weights.v[lane] = w[i + lane];
      }
      body(values, weights, 0);
    }
  }
};

template <class P>
QUADNET_KERNEL inline FeatureSummary summarize_column(const WeightedColumn<P>& column,
                                                      double total_weight) {
  P sums[2] = {};
  P low = P::all(column.x[0]);
  P high = low;
  column.for_each(0, [&](const P& x, const P& w, int turn) QUADNET_KERNEL {
    sums[turn] = sums[turn].plus(x, w);
    low = low.min(x);
    high = high.max(x);
  });
  const Extent extent{(sums[0] + sums[1]).sum(), 0 - (P{} - low).template largest<1>().v[0],
                      high.template largest<1>().v[0]};
  if (!extent.varies()) return summary_of(extent, {}, total_weight);

  const P center = P::constant(extent.sum / total_weight);
  const P scale = P::constant(1 / (extent.max - extent.min));
  const P min = P::constant(extent.min);
  const P max = P::constant(extent.max);
  P first[2] = {};
  P second[2] = {};
  P inside[2] = {};
  column.for_each(column.rows, [&](const P& x, const P& w, int turn) QUADNET_KERNEL {
    const P d = (x - center) * scale;
    first[turn] = first[turn].plus(w, d);
    second[turn] = second[turn].plus(w * d, d);
    inside[turn] = inside[turn].plus((x - min) * scale, (max - x) * scale);
  });
  return summary_of(
      extent,
      {(first[0] + first[1]).sum(), (second[0] + second[1]).sum(), (inside[0] + inside[1]).sum()},
      total_weight);
}

inline std::vector<FeatureSummary> summarize(const Table& table, const Eigen::VectorXd& weights,
                                             const Machine& machine) {
  std::vector<FeatureSummary> summaries(table.features());
  if (table.rows() == 0) return summaries;
  const double total_weight = weights.sum();
  const Split slices =
      Split::into(table.features(), task_count(0.5 * real(table.rows() * table.features())));
  parallel_for(slices.count, machine.threads, [&](Index slice) {
    vectorized(machine.set, [&]<class W>(W) QUADNET_KERNEL {
      for (Index j = slices.begin(slice); j < slices.end(slice); ++j) {
        summaries[j] = summarize_column<PackOf<W, double>>(
            {table.column(j), weights.data(), table.rows()}, total_weight);
      }
    });
  });
  return summaries;
}

}  // namespace quadnet::detail
