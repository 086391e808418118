// Helpers that backends share for turning a long list of pairs into a matrix product.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadnet/backend/types.hpp"

namespace quadnet::detail {

/// The smallest panel that holds a list of pairs, in any order.
inline Panel bounding_panel(std::span<const Pair> pairs) {
  Panel panel{pairs.front().j, 0, pairs.front().k, 0};
  for (const Pair pair : pairs) {
    panel = {std::min<Index>(panel.first_row, pair.j), std::max<Index>(panel.end_row, pair.j + 1),
             std::min<Index>(panel.first_column, pair.k),
             std::max<Index>(panel.end_column, pair.k + 1)};
  }
  return panel;
}

/// Whether the pairs are more than `share` of their panel, so that its product beats the list.
inline bool fills_its_panel(std::span<const Pair> pairs, double share) {
  if (pairs.size() < 256) return false;
  const Panel panel = bounding_panel(pairs);
  const double below = real(std::max<Index>(0, panel.end_row - panel.first_column));
  const double entries = real(panel.rows()) * real(panel.columns()) - below * below / 2;
  return panel.rows() >= 12 && real(pairs.size()) > share * entries;
}

/// The listed entries of a sweep of their panel: of the pairs, or of their squares.
template <class B>
Eigen::VectorXd swept(const B& backend, Precision precision, const typename B::Vector& v,
                      std::span<const Pair> pairs, bool squared = false) {
  Panel panel = bounding_panel(pairs);
  panel.square_rows = panel.square_columns = squared;
  Sums all;
  backend.sweep(precision, v, panel, all);
  Eigen::VectorXd listed = zeros(std::ssize(pairs));
  for (Index t = 0; t < listed.size(); ++t)
    listed[t] = all(pairs[t].j - panel.first_row, pairs[t].k - panel.first_column);
  return listed;
}

/// The columns u_j, or u_j^2, for j in [first, end).
inline std::vector<Column> feature_columns(Index first, Index end, bool squared) {
  std::vector<Column> columns(end - first);
  auto j = static_cast<std::int32_t>(first);
  for (Column& column : columns) {
    column.pair = {squared ? j : 0, j};
    ++j;
  }
  return columns;
}

inline std::vector<Column> row_columns(const Panel& panel) {
  return feature_columns(panel.first_row, panel.end_row, panel.square_rows);
}
inline std::vector<Column> column_columns(const Panel& panel) {
  return feature_columns(panel.first_column, panel.end_column, panel.square_columns);
}

/// The features, of `count`, that occur in the pairs, in ascending order.
inline std::vector<std::int32_t> features_of(std::span<const Pair> pairs, Index count) {
  std::vector<char> occurs(count);
  for (const auto& [j, k] : pairs) occurs[j] = occurs[k] = 1;
  std::vector<std::int32_t> used;
  for (std::int32_t j = 0; j < count; ++j) {
    if (occurs[j] != 0) used.push_back(j);
  }
  return used;
}

/// The end of the run of pairs, from `first` on, that share their first feature.
inline Index end_of_run(std::span<const Pair> pairs, Index first, Index end) {
  Index last = first;
  while (last < end && pairs[last].j == pairs[first].j) ++last;
  return last;
}

}  // namespace quadnet::detail
