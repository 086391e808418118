// The stopping rule in the solvers' units, and the violation and duality gap of a result.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "quadnet/design/features.hpp"
#include "quadnet/solvers/solver.hpp"

namespace quadnet::detail {

/// One fit's penalties and tolerance. Index 0 is for main effects and 1 for products.
struct Rule {
  std::array<double, 2> l1{};
  std::array<double, 2> l2{};
  /// A term may violate by max(tolerance * its l1, least).
  double tolerance = 0;
  double least = 0;
  double largest_factor = 1;

  [[nodiscard]] double allowed(double term_l1) const {
    return std::max(tolerance * term_l1, least);
  }

  /// The |gradient| / penalty factor up to which a term may stay outside the working set.
  [[nodiscard]] QUADNET_OUTLINE std::array<double, 2> threshold() const {
    const auto slack = [&](double at) {
      return 0.9 * std::max(tolerance * at, least / largest_factor);
    };
    return {l1[0] + slack(l1[0]), l1[1] + slack(l1[1])};
  }

  /// The share of its threshold below which a term has no violation at all.
  [[nodiscard]] double clear_below() const {
    return std::max(0.5, std::min(l1[0] / threshold()[0], l1[1] / threshold()[1]));
  }

  [[nodiscard]] TermPenalty on(const Term& term) const {
    const int group = term.is_product() ? 1 : 0;
    const double factor = term.penalty_factor;
    const double scale = term.penalty_scale;
    return {.l1 = l1[group] * factor * scale,
            .l2 = l2[group] * factor * scale * scale,
            .lower = term.bounds.lower / term.unit,
            .upper = term.bounds.upper / term.unit,
            .strictness = 1 / (scale * allowed(l1[group] * (term.is_intercept() ? 1 : factor)))};
  }
};

/// What is known of the terms outside the working set.
struct Outside {
  /// An upper bound on |gradient| - l1 in each group, at least 0.
  std::array<double, 2> excess{};
  double count = 0;
};

inline double largest_violation(std::span<const Term> terms, std::span<const TermPenalty> penalty,
                                const Point& point, double drift) {
  double worst = 0;
  for (Index t = 0; t < point.beta.size(); ++t) {
    const double violation = penalty[t].violation(point.beta[t], point.gradient[t]) + drift;
    worst = std::max(worst, violation / terms[t].penalty_scale);
  }
  return worst;
}

/// Under squared loss, with the dual point s r:
///   gap = (1 - s)^2 loss + sum of penalty(b) + conjugate(s g) - s g b.
/// A term without l2 needs |s g| <= l1. One with l2 does not, but may do better for it, so both the
/// s that suits the first kind and that which suits all are tried. There is no gap if a term has
/// neither penalty.
inline std::optional<double> duality_gap(const Rule& rule, std::span<const TermPenalty> penalty,
                                         const Point& point, double drift, double loss,
                                         const Outside& outside) {
  double needed = 1;
  double for_all = 1;
  bool exists = true;
  const auto hold = [&](double l1, double l2, double pull) {
    exists = exists && (l1 > 0 || l2 > 0);
    if (pull <= l1) return;
    for_all = std::min(for_all, (1 - 1e-15) * l1 / pull);
    if (l2 == 0) needed = std::min(needed, (1 - 1e-15) * l1 / pull);
  };
  double outside_share = 0;
  for (const int group : {0, 1}) {
    const double excess = outside.excess[group];
    if (excess == 0) continue;
    hold(rule.l1[group], rule.l2[group], rule.l1[group] + excess);
    if (rule.l2[group] > 0)
      outside_share += outside.count * rule.largest_factor * excess * excess / (2 * rule.l2[group]);
  }
  const auto pull = [&](Index t) {
    return point.gradient[t] + std::copysign(drift, point.gradient[t]);
  };
  for (Index t = 0; t < point.beta.size(); ++t) {
    const TermPenalty& p = penalty[t];
    hold(p.l1, p.l2, std::isinf(pull(t) > 0 ? p.upper : p.lower) ? std::abs(pull(t)) : 0);
  }
  if (!exists) return std::nullopt;
  const auto gap_at = [&](double s) {
    double gap = (1 - s) * (1 - s) * loss;
    for (Index t = 0; t < point.beta.size(); ++t) {
      const double b = point.beta[t];
      gap += penalty[t].value(b) + penalty[t].conjugate(s * pull(t)) -
             s * (point.gradient[t] * b - drift * std::abs(b));
    }
    return gap;
  };
  const double objective = loss + penalty_value(penalty, point.beta);
  return std::max(
      0.0, std::min({gap_at(for_all), needed > for_all ? gap_at(needed) + outside_share : infinity,
                     objective}));
}

}  // namespace quadnet::detail
