// Drives a solver to certified fits of one problem, each starting from the last.
//
// A fit alternates between two steps until neither finds anything: the `Refiner` solves on the
// working set, and the `Gatekeeper` screens the terms outside it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "quadnet/design/problem.hpp"
#include "quadnet/model/result.hpp"
#include "quadnet/solvers/debias.hpp"
#include "quadnet/solvers/null_model.hpp"
#include "quadnet/solvers/scout.hpp"

namespace quadnet {

template <Backend B>
class Fitter {
 public:
  /// Fits the unpenalized terms and finds lambda_max. Of the options, `warm_start` and `progress`
  /// are left to the caller: see `start_from` and `fit`.
  Fitter(Problem<B> problem, const Solver<B>& solver, const FitOptions& options = {});
  Fitter(const Fitter&) = delete;
  Fitter(Fitter&&) = delete;
  Fitter& operator=(const Fitter&) = delete;
  Fitter& operator=(Fitter&&) = delete;
  ~Fitter() = default;

  [[nodiscard]] double lambda_max() const { return top_.lambda_max * design().gradient_unit(); }

  /// Each of the next `fits` fits starts from this model, not from the last fit.
  void start_from(const Model& model, Index fits = 1);

  /// With these the tuner hands a fold's Gram matrix on to the fold's next fitter.
  [[nodiscard]] detail::SavedGram save_gram(double bytes) const { return set_.save_gram(bytes); }
  void restore_gram(const detail::SavedGram& saved) {
    if (saved.pairs.empty()) return;
    gatekeeper_.admit(saved.pairs);
    set_.restore_gram(saved);
  }

  /// `fits_ahead` tells the solver how many more will follow. `keep_going` may cancel a long fit.
  [[nodiscard]] Fit fit(const Penalties& penalties, Index fits_ahead = 0,
                        std::function<bool()> keep_going = {});

  /// As `fit`, but with only the models and `stop` filled in: all that a fold needs.
  [[nodiscard]] Fit fit_model(const Penalties& penalties, Index fits_ahead,
                              std::function<bool()> keep_going) {
    refiner_.expect(fits_ahead, false);
    return solve(penalties, fits_ahead, std::move(keep_going));
  }

 private:
  struct Solution {
    Eigen::VectorXd beta;
    /// Infinite if there is no such solution.
    double l1 = infinity;
  };

  [[nodiscard]] const detail::Design<B>& design() const { return problem_.design(); }
  [[nodiscard]] const Point& point() const { return estimate_.point(); }
  [[nodiscard]] const detail::Rule& rule() const { return refiner_.rule(); }

  [[nodiscard]] Fit solve(const Penalties& penalties, Index fits_ahead,
                          std::function<bool()> keep_going);
  [[nodiscard]] Eigen::VectorXd guess();
  [[nodiscard]] Stop search();
  void approach(const detail::Rule& target);
  Stop run(const detail::Rule& next);

  Problem<B> problem_;
  FitOptions options_;
  WorkingSet<B> set_;
  detail::Estimate<B> estimate_;
  detail::Gatekeeper<B> gatekeeper_;
  detail::Refiner<B> refiner_;
  detail::Scout<B> scout_{set_, estimate_, gatekeeper_, refiner_};

  detail::PathStart top_;
  Eigen::VectorXd null_beta_;
  /// The last two solutions, the latest first, or else the point to start from.
  std::array<Solution, 2> recent_;
  Eigen::VectorXd start_;
  Index starts_left_ = 0;

  /// The largest ratio to its threshold that a term outside the working set may have.
  double outside_ratio_ = 0;
};

template <Backend B>
Fitter<B>::Fitter(Problem<B> problem, const Solver<B>& solver, const FitOptions& options)
    : problem_(std::move(problem)),
      options_(options),
      set_(design()),
      estimate_(design(), set_),
      gatekeeper_(design(), problem_.gains(), set_),
      refiner_(set_, estimate_, options.seed) {
  detail::validate(options);
  detail::require(options.debias == Debias::none || design().response().quadratic(),
                  "debiasing needs the gaussian family");
  null_beta_ = detail::fit_null_model(design(), set_, estimate_, gatekeeper_, refiner_);
  refiner_.use(solver.clone());
  gatekeeper_.set_policy(solver.admission());
  top_ = detail::find_lambda_max(design(), set_, estimate_, gatekeeper_, refiner_.penalty());
}

template <Backend B>
void Fitter<B>::start_from(const Model& model, Index fits) {
  const auto [pairs, values] = design().pairs_of(model);
  gatekeeper_.admit(pairs);
  Eigen::VectorXd beta = detail::zeros(set_.size());
  double intercept = model.intercept - design().response().base;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const Index t = set_.find(pairs[i]);
    if (t < 0) continue;
    const detail::Term& term = set_.terms()[t];
    beta[t] = std::clamp(values[i], term.bounds.lower, term.bounds.upper) / term.unit;
    intercept += beta[t] * term.level;
  }
  if (const Index t = set_.find({}); t >= 0) beta[t] = intercept;
  start_ = std::move(beta);
  starts_left_ = fits;
  recent_ = {};
  scout_.forget();
}

/// Where to start: a path is nearly linear in l1.
template <Backend B>
Eigen::VectorXd Fitter<B>::guess() {
  if (starts_left_ > 0) return detail::padded(start_, set_.size());
  Eigen::VectorXd beta = detail::padded(point().beta, set_.size());
  if (recent_[1].l1 == infinity) return beta;
  const double ahead = (rule().l1[0] - recent_[0].l1) / (recent_[0].l1 - recent_[1].l1);
  if (!(ahead > 0 && ahead <= 2)) return beta;
  const Eigen::VectorXd before = detail::padded(recent_[1].beta, set_.size());
  for (Index t = 0; t < beta.size(); ++t) {
    beta[t] = refiner_.penalty()[t].on_side_of(beta[t], beta[t] + ahead * (beta[t] - before[t]));
  }
  return beta;
}

/// Solves and screens in turn.
template <Backend B>
Stop Fitter<B>::search() {
  const Eigen::VectorXd start = guess();
  gatekeeper_.anticipate(start, rule().threshold());
  // While more violators wait than may join, a rough solution is enough to rank them.
  const auto next_goal = [&] {
    const double waiting = std::min(gatekeeper_.left_out() - 1, 1e12) * rule().threshold()[0];
    // Without any penalty, as many terms as rows are all that it takes.
    const bool unpenalized =
        rule().l1[1] + rule().l2[1] == 0 && detail::real(set_.size()) > design().rows();
    return unpenalized ? 1 : std::max(1.0, 0.3 * waiting / rule().allowed(rule().l1[0]));
  };
  double goal = next_goal();
  refiner_.enter(start);
  while (true) {
    const Stop stop = refiner_.solve(goal);
    if (stop != Stop::converged) estimate_.anchor_at(point().beta);
    const detail::Candidates outside =
        gatekeeper_.verify(estimate_, rule().threshold(), rule().clear_below());
    outside_ratio_ = outside.worst();
    if (outside.worst() <= 1 && stop == Stop::converged && goal == 1) return stop;
    if (stop != Stop::converged && (stop != Stop::stalled || outside.worst() <= 1)) return stop;
    gatekeeper_.admit(outside);
    goal = next_goal();
    refiner_.enter(point().beta);
    refiner_.passes().poll(design().sweep_cost());
  }
}

template <Backend B>
Fit Fitter<B>::solve(const Penalties& penalties, Index fits_ahead,
                     std::function<bool()> keep_going) {
  const double unit = design().gradient_unit();
  const detail::Rule target{
      .l1 = {penalties.l1 / unit, penalties.l1_interactions / unit},
      .l2 = {penalties.l2 / design().loss_unit(), penalties.l2_interactions / design().loss_unit()},
      .tolerance = options_.kkt ? 0 : options_.tolerance,
      .least = options_.kkt ? *options_.kkt / unit : options_.tolerance * top_.least_l1,
      .largest_factor = design().scales().largest_penalty_factor()};
  refiner_.passes() =
      detail::PassCounter{.limit = options_.max_iterations, .keep_going = std::move(keep_going)};
  const bool strong = std::min(target.l2[0], target.l2[1]) >= detail::strong_ridge;
  gatekeeper_.expect_dense(strong);
  if (starts_left_ == 0 && !strong) approach(target);
  if (starts_left_ == 0 && recent_[1].l1 < infinity) scout_.go(target, fits_ahead);
  const Stop stop = run(target);

  const auto model_of = [&](const Eigen::VectorXd& beta) {
    return design().model(set_.terms(), set_.by_pair(), beta);
  };
  Fit fit{.model = model_of(point().beta), .stop = stop};
  if (options_.debias != Debias::none) {
    if (estimate_.drift() > 0) estimate_.anchor_at(point().beta);
    fit.debiased = model_of(detail::debias(set_, refiner_.penalty(), point(), options_));
  }
  return fit;
}

/// Under a weak ridge, a leap to a far smaller l1 lets in many terms that must leave again. A few
/// rough fits on the way are cheaper.
template <Backend B>
void Fitter<B>::approach(const detail::Rule& target) {
  constexpr double stride = 3;
  const double factor = design().settings().interaction_factor;
  const double end = stride * std::max({target.l1[0], target.l1[1] / factor, top_.least_l1});
  const double from = std::min(top_.lambda_max, recent_[0].l1);
  detail::Rule rough = target;
  rough.tolerance = 0.1;
  for (double l1 = from / stride; l1 > end; l1 /= stride) {
    rough.l1 = {l1, l1 * factor};
    if (run(rough) != Stop::converged) return;
  }
}

template <Backend B>
Stop Fitter<B>::run(const detail::Rule& next) {
  gatekeeper_.evict(estimate_, {&null_beta_, &start_, &recent_[0].beta, &recent_[1].beta});
  refiner_.set_rule(next);

  Stop stop = Stop::converged;
  outside_ratio_ = 0;
  const double null_from = top_.lambda_max * (1 - 1e-14);
  const bool products = design().layout().rows() > 1;
  const bool null =
      rule().l1[0] >= null_from &&
      (!products || rule().l1[1] >= null_from * design().settings().interaction_factor);
  if (null) estimate_.move_to(null_beta_, 0);
  if (!null || (top_.lambda_max > 0 && refiner_.violation() > 1)) stop = search();
  if (starts_left_ > 0 && --starts_left_ == 0) start_.resize(0);
  std::swap(recent_[0], recent_[1]);
  recent_[0].beta = point().beta;
  recent_[0].l1 = rule().l1[0];
  return stop;
}

template <Backend B>
Fit Fitter<B>::fit(const Penalties& penalties, Index fits_ahead, std::function<bool()> keep_going) {
  refiner_.expect(fits_ahead, true);
  Fit fit = solve(penalties, fits_ahead, std::move(keep_going));
  const double unit = design().gradient_unit();
  const double objective_unit = unit * design().response().scale;
  detail::Outside outside{.count = detail::real(gatekeeper_.outside())};
  for (int group = 0; group < (design().layout().rows() > 1 ? 2 : 1); ++group) {
    outside.excess[group] =
        std::max(0.0, outside_ratio_ * rule().threshold()[group] - rule().l1[group]);
  }
  const double inside =
      detail::largest_violation(set_.terms(), refiner_.penalty(), point(), estimate_.drift());
  fit.penalty = penalties;
  fit.lambda_max = lambda_max();
  fit.objective = refiner_.objective() * objective_unit;
  fit.kkt = std::max({inside, outside.excess[0] * rule().largest_factor, outside.excess[1]}) * unit;
  fit.iterations = refiner_.passes().used;
  if (design().response().quadratic()) {
    fit.gap = detail::duality_gap(rule(), refiner_.penalty(), point(), estimate_.drift(),
                                  estimate_.loss(), outside);
    if (fit.gap) *fit.gap *= objective_unit;
  }
  return fit;
}

}  // namespace quadnet
