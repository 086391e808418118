// Feature statistics in two passes, for any backend. The second takes deviations from the first's
// mean and scales them by the range before they are squared, so that nothing cancels or overflows.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "quadnet/backend/types.hpp"

namespace quadnet::detail {

/// The first pass: the sum of w x, and the extremes.
struct Extent {
  double sum = 0;
  double min = infinity;
  double max = -infinity;

  QUADNET_HOST_DEVICE static Extent of(double x, double w) { return {w * x, x, x}; }
  QUADNET_HOST_DEVICE Extent operator+(const Extent& other) const {
    return {sum + other.sum, fmin(min, other.min), fmax(max, other.max)};
  }
  /// Whether a second pass is needed.
  [[nodiscard]] bool varies() const { return std::isfinite(sum) && std::isnormal(max - min); }
};

/// The second pass: the sums of w d and w d^2 for d = (x - mean) / range, and a number that is
/// positive if some x is strictly between the extremes.
struct Spread {
  double first = 0;
  double second = 0;
  double inside = 0;

  QUADNET_HOST_DEVICE static Spread of(double x, double w, const Extent& extent,
                                       double total_weight) {
    const double d = (x - extent.sum / total_weight) / (extent.max - extent.min);
    return {w * d, w * d * d, x > extent.min && x < extent.max ? 1.0 : 0.0};
  }
  QUADNET_HOST_DEVICE Spread operator+(const Spread& other) const {
    return {first + other.first, second + other.second, inside + other.inside};
  }
};

QUADNET_OUTLINE inline FeatureSummary summary_of(const Extent& extent, const Spread& spread,
                                                 double total_weight) {
  const double range = extent.max - extent.min;
  if (!std::isfinite(extent.sum) || !std::isfinite(range)) return {.mean = std::nan("")};
  if (!extent.varies()) return {.mean = extent.min, .min = extent.min, .max = extent.min};
  const double rough = extent.sum / total_weight;
  const double drift = spread.first / total_weight;
  const double mean = rough + drift * range;
  return {
      .mean = mean,
      .remainder = drift * range - (mean - rough),
      .deviation = range * std::sqrt(std::max(0.0, spread.second / total_weight - drift * drift)),
      .min = extent.min,
      .max = extent.max,
      .interior = spread.inside > 0};
}

/// The summary of all rows from those of parts of them, whose weights are positive and sum to 1.
inline FeatureSummary merged(std::span<const FeatureSummary> parts,
                             std::span<const double> weights) {
  FeatureSummary all;
  const double reference = parts[0].mean;
  const auto offset = [&](const FeatureSummary& part) {
    return part.mean - reference + part.remainder;
  };
  double shift = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    shift += weights[i] * offset(parts[i]);
    all.min = std::min(all.min, parts[i].min);
    all.max = std::max(all.max, parts[i].max);
  }
  const auto inside = [&](double x) { return x > all.min && x < all.max; };
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const FeatureSummary& part = parts[i];
    all.deviation = std::hypot(
        all.deviation, std::sqrt(weights[i]) * std::hypot(part.deviation, offset(part) - shift));
    all.interior = all.interior || part.interior || inside(part.min) || inside(part.max);
  }
  all.mean = reference + shift;
  all.remainder = shift - (all.mean - reference);
  return all;
}

}  // namespace quadnet::detail
