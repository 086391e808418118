// The plain data that passes between a backend and the layers above it.
//
// A backend holds the columns u_0 = 1 and u_j = (x - center) / scale for j = 1..p, and knows
// nothing of the model. "Sum" always means a sum over all rows, wherever they are kept.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "quadnet/model/penalty.hpp"

namespace quadnet {

/// `search` is the backend's own scalar type; `exact` is double.
enum class Precision { search, exact };

/// The product u_j u_k, j <= k. With j = 0 it is u_k alone.
struct Pair {
  std::int32_t j = 0;
  std::int32_t k = 0;
  auto operator<=>(const Pair&) const = default;
};

namespace detail {

inline void sort_pairs(std::vector<Pair>& pairs) {
  Pair* end = pairs.data() + pairs.size();
  if (!std::is_sorted(pairs.data(), end)) std::sort(pairs.data(), end);
}

/// The index of the first of the sorted pairs that is not below `pair`.
inline Index place_of(const std::vector<Pair>& pairs, Pair pair) {
  return std::lower_bound(pairs.data(), pairs.data() + pairs.size(), pair) - pairs.data();
}

}  // namespace detail

/// The column z = (u_j u_k + shift_k u_j + shift_j u_k - center) * scale.
struct Column {
  Pair pair{};
  double shift_j = 0;
  double shift_k = 0;
  double center = 0;
  double scale = 1;
};

/// Weighted statistics of one feature.
struct FeatureSummary {
  double mean = 0;
  /// The mean of x - `mean`: what rounding `mean` to a double has left.
  double remainder = 0;
  double deviation = 0;
  double min = infinity;
  double max = -infinity;
  /// Whether some value is neither `min` nor `max`.
  bool interior = false;
};

/// u_j = (x_feature - center) * inverse_scale.
struct Standardizer {
  Index feature = 0;
  double center = 0;
  double inverse_scale = 1;
};

/// The sums of v u_j^a u_k^b for j in [first_row, end_row) and k in [first_column, end_column).
/// Entries with k < j are skipped, and are not to be read.
struct Panel {
  Index first_row = 0;
  Index end_row = 0;
  Index first_column = 0;
  Index end_column = 0;
  /// Whether a, and whether b, is 2 rather than 1.
  bool square_rows = false;
  bool square_columns = false;

  [[nodiscard]] Index rows() const { return end_row - first_row; }
  [[nodiscard]] Index columns() const { return end_column - first_column; }
};

/// A block of sums on the host.
using Sums = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Two sums for each column: row 0 has the first powers, and row 1 the squares.
using Moments = Eigen::MatrixXd;

/// One pass of coordinate descent: each listed coordinate in turn goes to its exact minimizer.
struct Epoch {
  std::span<const std::int32_t> order;
  std::span<const TermPenalty> penalty;
  /// The diagonal of the Hessian.
  std::span<const double> curvature;
  std::span<double> beta;
};

/// Rough nanoseconds, from which solvers choose a method. They are constants, not measurements,
/// so that a result never depends on the clock or on the number of threads.
struct Costs {
  /// For each multiply-add of a dense matrix product.
  double dense = 0;
  /// For each row of each listed term.
  double listed = 0;
  /// For each entry of a Gram matrix, in an epoch.
  double gram = 0;
  /// For each call.
  double latency = 0;
};

}  // namespace quadnet
