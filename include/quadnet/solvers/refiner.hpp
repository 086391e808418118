// Solves the problem on the working set, to the stopping rule in double precision.
//
// The solver minimizes a quadratic model in the search precision, and the result is checked against
// the true loss. Under squared loss, repeating that is iterative refinement; under another it is a
// proximal Newton method with a line search. Where floats prove too coarse, it goes on in double.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "quadnet/model/result.hpp"
#include "quadnet/solvers/certificate.hpp"
#include "quadnet/solvers/estimate.hpp"

namespace quadnet::detail {

template <Backend B>
class Refiner {
 public:
  Refiner(WorkingSet<B>& set, Estimate<B>& estimate, std::uint64_t seed)
      : set_(set), estimate_(estimate), random_(seed) {}

  void use(std::unique_ptr<Solver<B>> solver) { solver_ = std::move(solver); }
  [[nodiscard]] PassCounter& passes() { return passes_; }
  [[nodiscard]] std::span<const TermPenalty> penalty() const { return penalty_; }
  [[nodiscard]] const Point& point() const { return estimate_.point(); }
  [[nodiscard]] QUADNET_OUTLINE double objective() const {
    return estimate_.loss() + penalty_value(penalty_, point().beta);
  }
  [[nodiscard]] double violation() const {
    return worst_violation(penalty_, point().beta, point().gradient);
  }

  /// Whether the objective is accurate enough to be reported, or will not be.
  [[nodiscard]] bool objective_will_do() const {
    return !reports_objective_ || estimate_.loss_is_accurate(objective());
  }

  /// Tells the solver how many more fits will follow.
  void expect(Index fits_ahead, bool reports_objective) {
    fits_ahead_ = fits_ahead;
    reports_objective_ = reports_objective;
  }

  [[nodiscard]] const Rule& rule() const { return rule_; }
  void set_rule(const Rule& rule) {
    rule_ = rule;
    penalty_.clear();
    max_strictness_ = 0;
    update_penalties();
  }

  /// Allows every term this violation, in the solvers' units, until the next rule.
  void allow(double violation) {
    max_strictness_ = 1 / violation;
    for (TermPenalty& penalty : penalty_) penalty.strictness = max_strictness_;
  }

  void update_penalties();
  void enter(const Eigen::VectorXd& beta);
  [[nodiscard]] Stop solve(double goal);

 private:
  /// Whether the objective has risen by more than rounding explains, or has overflowed.
  [[nodiscard]] bool above(double ceiling) const {
    const double now = objective();
    return !std::isfinite(now + l1_norm(point().gradient)) ||
           now > ceiling + estimate_.loss_error();
  }
  /// The share of the goal that the solver is asked for; the rest is room for drift. Where epochs
  /// are all but free, more of them spare anchors.
  [[nodiscard]] double aim() const {
    const bool cheap =
        set_.constant() && set_.has_gram() && set_.pass_cost() > 30 * set_.gram_epoch_cost();
    return cheap ? 0.2 : 0.7;
  }
  [[nodiscard]] bool step(double worst, double goal, Index last_pass);

  WorkingSet<B>& set_;
  Estimate<B>& estimate_;
  std::unique_ptr<Solver<B>> solver_;
  Random random_;
  Rule rule_;
  std::vector<TermPenalty> penalty_;
  double max_strictness_ = 0;
  PassCounter passes_;
  Index fits_ahead_ = 0;
  bool reports_objective_ = true;
  /// Whether the solver has seen the set, its weights and the penalties as they are now.
  bool prepared_ = false;
  /// Whether the last Newton step did well enough for its Gram matrix to serve again.
  bool hessian_serves_ = false;
};

/// Gives the terms that have joined their penalties.
template <Backend B>
void Refiner<B>::update_penalties() {
  for (Index t = std::ssize(penalty_); t < set_.size(); ++t) {
    penalty_.push_back(rule_.on(set_.terms()[t]));
    max_strictness_ = std::max(max_strictness_, penalty_.back().strictness);
  }
}

/// Takes in new terms, and moves to `beta` unless it is worse than the current point.
template <Backend B>
void Refiner<B>::enter(const Eigen::VectorXd& beta) {
  update_penalties();
  prepared_ = set_.constant();
  if (prepared_) {
    estimate_.extend_anchor();  // now, while the new terms' features are still in cache
    solver_->prepare(set_, penalty_, fits_ahead_);
  }
  const Eigen::VectorXd before = point().beta;
  const double ceiling = objective() + estimate_.loss_error();
  estimate_.move_to(beta, infinity);
  if (above(ceiling)) estimate_.move_to(before, infinity);
}

/// One call of the solver, then back along its step until the objective has not risen. Returns
/// whether the solver thought that it had reached its goal. `worst` is the present violation.
template <Backend B>
bool Refiner<B>::step(double worst, double goal, Index last_pass) {
  if (!set_.constant() && !(set_.has_gram() && hessian_serves_)) {
    set_.set_weights(estimate_.curvature());
  }
  if (!std::exchange(prepared_, set_.constant())) solver_->prepare(set_, penalty_, fits_ahead_);
  const Point start = point();
  const Eigen::VectorXd& before = start.beta;
  const double ceiling = objective() + estimate_.loss_error();
  // A quadratic model is worth solving only as far as it is true, or as rounding lets it be.
  const double reach = !set_.constant() ? 0.03 : set_.in_double() ? 1e-10 : 1e-5;
  double rounding = 0;  // what the last bit of a coefficient does to the gradient
  for (Index t = 0; t < before.size(); ++t) {
    rounding = std::max(rounding, 0x1p-54 * std::abs(before[t]) * set_.diagonal()[t]);
  }
  Subproblem<B> problem{
      set_,    penalty_,
      point(), std::max({aim() * goal, reach * worst, rounding * max_strictness_}),
      random_, passes_};
  // The last bits may be out of reach, so they get only a few passes at a time.
  if (worst < 16 * rounding * max_strictness_) last_pass = std::min(last_pass, passes_.used + 200);
  const Index limit = std::exchange(passes_.limit, last_pass);
  solver_->minimize(problem);
  passes_.limit = limit;

  const double left = problem.violation(problem.point);
  Eigen::VectorXd beta = left < infinity ? problem.point.beta : before;
  const double room = left <= goal ? goal - left : left / 4;
  estimate_.move_to(beta, room / max_strictness_);
  // A long sum can round worse than `loss_error` says. The gradients judge a change that small.
  const auto risen = [&] {
    return above(ceiling) &&
           (above(ceiling + 1e-11 * std::abs(ceiling)) || problem.change(start, point()) >= 0);
  };
  for (int halvings = 0; risen(); ++halvings) {
    for (Index t = 0; t < beta.size(); ++t)
      beta[t] = halvings < 60 ? (beta[t] + before[t]) / 2 : before[t];
    estimate_.anchor_at(beta);
    if (halvings == 60) break;
  }
  return left <= problem.goal;
}

/// Brings every violation in the working set down to `goal` times the allowed one.
template <Backend B>
Stop Refiner<B>::solve(double goal) {
  int futile = 0;
  double least_violation = infinity;
  for (double worst = violation();;) {
    const double doubt = estimate_.drift() * max_strictness_;
    if (worst + doubt <= goal && (goal > 1 || objective_will_do())) return Stop::converged;
    // An anchor takes away the doubt, but a step that makes room for it costs far less.
    const bool step_will_do = set_.has_gram() && passes_.used < passes_.limit &&
                              worst + doubt > goal && doubt < 0.95 * (1 - aim()) * goal;
    if (estimate_.drift() > 0 && !step_will_do && (worst <= goal || doubt > 4 * worst)) {
      estimate_.anchor_at(point().beta);
      worst = violation();
      continue;
    }
    if (passes_.cancelled) return Stop::cancelled;
    if (passes_.used >= passes_.limit) return Stop::max_iterations;
    if (futile > 8) return Stop::stalled;

    // The solver is called back from time to time, since its own gradient drifts.
    const double before = objective();
    const bool reached = step(worst, goal, std::min(passes_.limit, 2 * passes_.used + 2000));
    const bool lower = objective() < before - estimate_.loss_error();
    const double was = std::exchange(worst, violation());
    const bool closer = worst <= std::max(goal, was / 2);
    hessian_serves_ = worst <= std::max(goal, was / 3);
    if (!closer && (!lower || (reached && set_.constant())) && !passes_.cancelled) {
      set_.use_double();
      prepared_ = false;
    }
    least_violation = std::min(least_violation, was);
    futile = lower || worst < 0.9 * least_violation ? 0 : futile + 1;
  }
}

}  // namespace quadnet::detail
