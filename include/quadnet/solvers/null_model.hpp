// Where every path starts: the fit of the unpenalized terms alone, and lambda_max.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "quadnet/model/options.hpp"
#include "quadnet/solvers/admission.hpp"
#include "quadnet/solvers/automatic.hpp"
#include "quadnet/solvers/refiner.hpp"

namespace quadnet::detail {

/// In the solvers' units.
struct PathStart {
  double lambda_max = 0;
  /// A smaller l1 counts as this in the stopping rule.
  double least_l1 = 0;
};

/// Returns the coefficients. It leaves the refiner with the default solver.
template <Backend B>
Eigen::VectorXd fit_null_model(const Design<B>& design, WorkingSet<B>& set, Estimate<B>& estimate,
                               Gatekeeper<B>& gatekeeper, Refiner<B>& refiner) {
  if (!design.response().quadratic() && design.settings().intercept) {
    const Term intercept = design.intercept();
    set.add({&intercept, 1});
  }
  std::vector<Pair> unpenalized;
  for (std::int32_t k = 1; k < design.layout().positions(); ++k) {
    if (design.scales().at(k).penalty_factor == 0) unpenalized.push_back({0, k});
  }
  gatekeeper.admit(unpenalized);
  estimate.anchor_at({});
  // Every later fit is judged against lambda_max, so this one goes as far as doubles allow, with
  // the default solver.
  const double magnitude = design.response().magnitude;
  refiner.use(Automatic<B>().clone());
  refiner.set_rule({});
  refiner.allow(magnitude > 0 ? 1e-14 * magnitude : 1);
  refiner.passes().limit = FitOptions{}.max_iterations;
  static_cast<void>(refiner.solve(1));
  return estimate.point().beta;
}

/// The estimate must be at the null model, and `penalty` be that of its terms.
template <Backend B>
PathStart find_lambda_max(const Design<B>& design, const WorkingSet<B>& set, Estimate<B>& estimate,
                          Gatekeeper<B>& gatekeeper, std::span<const TermPenalty> penalty) {
  const Eigen::VectorXd null_beta = estimate.point().beta;
  double lambda_max = 0;
  const std::array<double, 2> factor{1, design.settings().interaction_factor};
  double noise = 1e-14 * design.response().magnitude;
  for (Index t = 0; t < set.size(); ++t) {
    noise = std::max(
        noise, 10 * penalty[t].violation(estimate.point().beta[t], estimate.point().gradient[t]));
  }
  // The strongest terms are evaluated exactly, until one of them beats the bounds of all others.
  Candidates found = gatekeeper.rank(estimate, {factor, 0, 256});
  Index evaluated = 0;
  double strongest = 0;
  double typical = 0;  // lambda_max, but not inflated by a small penalty factor
  while (found.worst() > lambda_max) {
    gatekeeper.admit(found, 0.99 * std::min(found.worst(), 1e300));
    estimate.move_to(null_beta, 0);
    for (; evaluated < set.size(); ++evaluated) {
      const Term& term = set.terms()[evaluated];
      if (term.penalty_factor == 0) continue;
      const TermPenalty bounded{.lower = term.bounds.lower, .upper = term.bounds.upper};
      const double pull = bounded.violation(0, estimate.point().gradient[evaluated]);
      strongest = std::max(strongest, pull);
      const double weight = term.penalty_factor * factor[term.is_product() ? 1 : 0];
      lambda_max = std::max(lambda_max, pull / (term.penalty_scale * weight));
      typical = std::max(typical, pull / (term.penalty_scale * std::max(weight, 1.0)));
    }
    if (gatekeeper.left_out() <= lambda_max) break;
    found = gatekeeper.rank(estimate, {factor, lambda_max, 256});
  }
  if (strongest <= noise) lambda_max = 0;
  // Where unpenalized terms explain all but rounding errors, 1e-6 lambda_max is beyond doubles.
  const double resolved =
      noise > 0 ? 1e-11 * design.response().magnitude / std::max(strongest, noise) : 0;
  return {lambda_max, lambda_max > 0 ? typical * std::max(1e-6, resolved) : 0};
}

}  // namespace quadnet::detail
