// The two passes of statistics.hpp, vectorized. The second reads its feature from cache.
#pragma once

#include <cmath>
#include <vector>

#include "quadnet/backend/cpu/simd.hpp"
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

  template <class Body>
  QUADNET_KERNEL void for_each(const Body& body) const {
    Index i = 0;
    for (; i + P::size <= rows; i += P::size) body(P::load(x + i), P::load(w + i));
    P values = P::all(x[rows - 1]);
    P weights{};
    for (int lane = 0; i + lane < rows; ++lane) {
      values.v[lane] = x[i + lane];
      weights.v[lane] = w[i + lane];
    }
    body(values, weights);
  }
};

template <class P>
QUADNET_KERNEL inline FeatureSummary summarize_column(const WeightedColumn<P>& column,
                                                      double total_weight) {
  P sum{};
  P low = P::all(column.x[0]);
  P high = low;
  column.for_each([&](const P& x, const P& w) QUADNET_KERNEL {
    sum = sum.plus(x, w);
    low = low.min(x);
    high = high.max(x);
  });
  Extent extent;
  for (int lane = 0; lane < P::size; ++lane)
    extent = extent + Extent{sum.v[lane], low.v[lane], high.v[lane]};
  if (!extent.varies()) return summary_of(extent, {}, total_weight);

  const P center = P::constant(extent.sum / total_weight);
  const P scale = P::constant(1 / (extent.max - extent.min));
  low = P::constant(extent.min);
  high = P::constant(extent.max);
  P first{};
  P second{};
  P inside{};
  column.for_each([&](const P& x, const P& w) QUADNET_KERNEL {
    const P d = (x - center) * scale;
    first = first.plus(w, d);
    second = second.plus(w * d, d);
    inside = inside.plus((x - low) * scale, (high - x) * scale);
  });
  return summary_of(extent, {first.sum(), second.sum(), inside.sum()}, total_weight);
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
