// On a tall table, a sweep at a rough fit further down the path. The fits up to there then lie
// between two sweeps, where the bounds are tight, and their terms join the Gram matrix together.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "quadnet/solvers/admission.hpp"
#include "quadnet/solvers/refiner.hpp"

namespace quadnet::detail {

template <Backend B>
class Scout {
 public:
  Scout(WorkingSet<B>& set, Estimate<B>& estimate, Gatekeeper<B>& gatekeeper, Refiner<B>& refiner)
      : set_(set), estimate_(estimate), gatekeeper_(gatekeeper), refiner_(refiner) {}

  /// For when the path starts anew.
  void forget() { reached_l1_ = infinity; }

  /// Goes ahead, unless it has been as far as `target`. The refiner must be at the fit before that;
  /// it is left at the same point with another rule.
  void go(const Rule& target, Index fits_ahead) {
    if (!set_.has_gram() || !gatekeeper_.tall() || target.l1[0] >= reached_l1_) return;
    const Rule last = refiner_.rule();
    const double step = std::log(last.l1[0] / target.l1[0]);
    if (!(step > 0 && step < longest_stride) || fits_ahead == 0) return;

    const Eigen::VectorXd here = beta();
    // Its passes are not the fit's, and it gives up where they are many.
    PassCounter& passes = refiner_.passes();
    const Index used = passes.used;
    const Index limit = std::exchange(passes.limit, used + 200);
    bool solved = choose_place(last, target, step, fits_ahead);
    if (solved) {
      gatekeeper_.anticipate(beta(), threshold());
      solved = solve_to(0.007);
    }
    passes.used = used;
    passes.limit = limit;
    reached_l1_ = refiner_.rule().l1[0] * (1 - 1e-9);
    if (solved) sweep();
    estimate_.move_to(here, infinity);
  }

 private:
  /// In log l1.
  static constexpr double longest_stride = 0.7;
  static constexpr double shortest_stride = 0.2;

  [[nodiscard]] const Eigen::VectorXd& beta() const { return estimate_.point().beta; }
  [[nodiscard]] std::array<double, 2> threshold() const { return refiner_.rule().threshold(); }

  /// To this share of l1, or else to the fits' own tolerance.
  bool solve_to(double share) {
    const Rule& rule = refiner_.rule();
    refiner_.enter(beta());
    return refiner_.solve(std::max(0.7, share * rule.l1[0] / rule.allowed(rule.l1[0]))) ==
           Stop::converged;
  }

  /// Each term that enters bends the path away from the sweeps, so it stops short of a crowd.
  bool choose_place(const Rule& last, const Rule& target, double step, Index fits_ahead) {
    constexpr Index crowd = 10;
    for (double stride = longest_stride;; stride = std::max(shortest_stride, 0.7 * stride)) {
      const double factor = std::exp(-step * std::min(std::floor(stride / step), real(fits_ahead)));
      Rule ahead = target;
      for (const int group : {0, 1}) {
        ahead.l1[group] *= factor;
        if (target.l2[group] < last.l2[group]) ahead.l2[group] *= factor;
      }
      refiner_.set_rule(ahead);
      if (!solve_to(0.02)) return false;
      if (stride == shortest_stride || !gatekeeper_.expects_more_than(crowd, beta(), threshold()))
        return true;
    }
  }

  void sweep() {
    // An anchor here serves the fits on both sides, and its residual the sweep.
    if (!refiner_.objective_will_do()) estimate_.anchor_at(beta());
    // Terms that are close to their threshold would be in doubt at every fit on the way.
    gatekeeper_.admit(gatekeeper_.rank(estimate_, {threshold(), 0.5, 2 * set_.size()}), 0.9);
    refiner_.enter(beta());
  }

  WorkingSet<B>& set_;
  Estimate<B>& estimate_;
  Gatekeeper<B>& gatekeeper_;
  Refiner<B>& refiner_;
  double reached_l1_ = infinity;
};

}  // namespace quadnet::detail
