// Proximal gradient descent, b <- ST(b + g / L, l1 / L) / (1 + l2 / L), and FISTA, which takes the
// same step from an extrapolated point and restarts when its momentum points uphill.
//
//   auto fit = quadnet::fit(problem, quadnet::Fista<Backend>(), {.l1 = 0.1});
//
// L comes from Lanczos: once for a path. As the working set grows, a step that proves too long
// raises it.
#pragma once

#include <cmath>
#include <utility>

#include "quadnet/solvers/anderson.hpp"
#include "quadnet/solvers/lanczos.hpp"

namespace quadnet {

struct PgdOptions {
  bool working_set = true;
  bool anderson = true;
};

struct FistaOptions {
  bool working_set = true;
};

namespace detail {

/// Nesterov's sequence. The gradient is affine, so it is extrapolated along with the coefficients.
class Momentum {
 public:
  void restart() { t_ = 1; }
  [[nodiscard]] bool at_rest() const { return t_ == 1; }

  /// The point to take the next step from, after a step from `before` to `now`.
  [[nodiscard]] Point advance(const Point& before, const Point& now) {
    const double next = (1 + std::sqrt(1 + 4 * t_ * t_)) / 2;
    const double push = (std::exchange(t_, next) - 1) / next;
    return {combination(now.beta, push, difference(now.beta, before.beta)),
            combination(now.gradient, push, difference(now.gradient, before.gradient))};
  }

 private:
  double t_ = 1;
};

template <Backend B>
class ProximalStep {
 public:
  [[nodiscard]] Point from(const Point& start, Subproblem<B>& problem) {
    WorkingSet<B>& set = problem.set;
    const double scale = set.diagonal().mean();
    if (!lipschitz_.known()) {
      const auto multiply = [&](const Eigen::VectorXd& d) { return set.multiply(d); };
      lipschitz_ = {lanczos(set.size(), multiply, problem.random), scale};
    }
    Eigen::VectorXd beta(set.size());
    while (true) {
      const double curvature = lipschitz_.value(scale);
      for (Index t = 0; t < set.size(); ++t) {
        beta[t] = problem.penalty[t].step(start.beta[t], start.gradient[t], curvature);
      }
      const Eigen::VectorXd d = beta - start.beta;
      const Eigen::VectorXd product = set.multiply(d);
      if (lipschitz_.confirm(d.dot(product), d.squaredNorm(), scale)) {
        return {beta, start.gradient - product};
      }
    }
  }

  void lengthen() { lipschitz_.halve(); }

 private:
  Lipschitz lipschitz_;
};

}  // namespace detail

template <Backend B>
class Pgd : public CopyableSolver<B, Pgd<B>> {
 public:
  explicit Pgd(PgdOptions options = {}) : options_(options) {}

  [[nodiscard]] Admission admission() const override {
    return options_.working_set ? Admission::strongest : Admission::everything;
  }

  void minimize(Subproblem<B>& problem) override {
    detail::Anderson anderson(options_.anderson);
    while (problem.next_pass(problem.set.multiply_cost())) {
      problem.point = step_.from(problem.point, problem);
      anderson.update(problem);
      // L is the whole set's, and the few terms that move often allow far longer steps.
      if (options_.anderson && anderson.fresh()) step_.lengthen();
    }
  }

 private:
  PgdOptions options_;
  detail::ProximalStep<B> step_;
};

template <Backend B>
class Fista : public CopyableSolver<B, Fista<B>> {
 public:
  explicit Fista(FistaOptions options = {}) : options_(options) {}

  [[nodiscard]] Admission admission() const override {
    return options_.working_set ? Admission::strongest : Admission::everything;
  }

  void minimize(Subproblem<B>& problem) override {
    detail::Momentum momentum;
    Point start = problem.point;
    while (problem.next_pass(problem.set.multiply_cost())) {
      Point next = step_.from(start, problem);
      if ((start.beta - next.beta).dot(next.beta - problem.point.beta) > 0) momentum.restart();
      start = momentum.advance(problem.point, next);
      problem.point = std::move(next);
    }
  }

 private:
  FistaOptions options_;
  detail::ProximalStep<B> step_;
};

}  // namespace quadnet
