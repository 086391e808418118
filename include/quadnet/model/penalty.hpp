// The elastic-net penalty: as the user gives it, and as it falls on one coefficient.
#pragma once

#include <cmath>
#include <optional>

#include "quadnet/model/vectors.hpp"

namespace quadnet {

struct Penalty {
  double l1 = 0;
  double l2 = 0;
  /// The products' own penalties; by default `Settings::interaction_factor` times the above.
  std::optional<double> l1_interactions{};
  std::optional<double> l2_interactions{};
  /// Every penalty here, l2 too, is a multiple of lambda_max.
  bool relative = false;
};

/// The four penalties of a fit, all absolute.
struct Penalties {
  double l1 = 0;
  double l2 = 0;
  double l1_interactions = 0;
  double l2_interactions = 0;
};

inline Penalties resolve(const Penalty& penalty, double lambda_max, double interaction_factor) {
  const double l1_products = penalty.l1_interactions.value_or(interaction_factor * penalty.l1);
  const double l2_products = penalty.l2_interactions.value_or(interaction_factor * penalty.l2);
  detail::require_non_negative(penalty.l1, "l1");
  detail::require_non_negative(penalty.l2, "l2");
  detail::require_non_negative(l1_products, "l1_interactions");
  detail::require_non_negative(l2_products, "l2_interactions");
  const double unit = penalty.relative ? lambda_max : 1;
  return {penalty.l1 * unit, penalty.l2 * unit, l1_products * unit, l2_products * unit};
}

/// l1 |b| + l2/2 b^2 on [lower, upper]. Throughout, g is the negative gradient of the loss.
struct TermPenalty {
  double l1 = 0;
  double l2 = 0;
  double lower = -infinity;
  double upper = infinity;
  /// 1 / the violation that the stopping rule allows this term.
  double strictness = 1;

  [[nodiscard]] QUADNET_HOST_DEVICE double value(double b) const {
    return l1 * fabs(b) + l2 / 2 * b * b;
  }

  [[nodiscard]] QUADNET_HOST_DEVICE double clamp(double b) const {
    return smaller(larger(b, lower), upper);
  }

  /// An extrapolation from `from` to b, stopped at the bounds and at the kink at 0.
  [[nodiscard]] double on_side_of(double from, double b) const {
    return l1 > 0 && from * b <= 0 ? 0 : clamp(b);
  }

  /// Whether b can move both ways without passing a kink or a bound.
  [[nodiscard]] bool smooth_at(double b) const {
    return (b != 0 || l1 == 0) && b > lower && b < upper;
  }

  /// The first kink or bound that b meets as it moves in the direction of d. It may be infinite.
  [[nodiscard]] double barrier(double b, double d) const {
    return l1 > 0 && b * d < 0 ? 0 : d > 0 ? upper : lower;
  }

  /// argmin over b of curvature/2 b^2 - pull b + value(b).
  [[nodiscard]] QUADNET_HOST_DEVICE double minimizer(double pull, double curvature) const {
    return clamp((pull - smaller(larger(pull, -l1), l1)) * (1 / (curvature + l2)));
  }

  /// The proximal gradient step of length 1 / curvature: ST(b + step g, step l1) / (1 + step l2).
  [[nodiscard]] QUADNET_HOST_DEVICE double step(double b, double g, double curvature) const {
    return minimizer(curvature * b + g, curvature);
  }

  /// The objective's negative derivative, away from the kink.
  [[nodiscard]] double net_pull(double b, double g) const { return g - l2 * b - copysign(l1, b); }

  /// How fast the objective falls as b rises, and as b falls. A bound in the way gives -infinity.
  [[nodiscard]] QUADNET_HOST_DEVICE double pull_up(double b, double g) const {
    return b >= upper ? -infinity : g - l2 * b - copysign(l1, b + 0.0);  // -0 + 0 is +0
  }
  [[nodiscard]] QUADNET_HOST_DEVICE double pull_down(double b, double g) const {
    return b <= lower ? -infinity : l2 * b - g - copysign(l1, 0.0 - b);
  }

  /// The steepest descent that the bounds permit; not above 0 where there is none.
  [[nodiscard]] QUADNET_HOST_DEVICE double descent(double b, double g) const {
    return larger(pull_up(b, g), pull_down(b, g));
  }

  /// The KKT violation.
  [[nodiscard]] QUADNET_HOST_DEVICE double violation(double b, double g) const {
    return larger(descent(b, g), 0);
  }

  /// The convex conjugate, max over b of g b - value(b). It may be infinite if l2 is 0.
  [[nodiscard]] double conjugate(double g) const {
    const double b = fabs(g) > l1 ? minimizer(g, 0) : 0;
    return b == 0 ? 0 : std::isinf(b) ? infinity : g * b - value(b);
  }

  // Signs are unpredictable, so the hot functions above use these in place of branches.
  QUADNET_HOST_DEVICE static double larger(double a, double b) { return a > b ? a : b; }
  QUADNET_HOST_DEVICE static double smaller(double a, double b) { return a < b ? a : b; }
};

}  // namespace quadnet
