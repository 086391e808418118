// Anderson extrapolation. From iterates b_0..b_K of any solver, with differences D, it tries
//   sum c_i b_i,  where c minimizes |D c| subject to sum c = 1,
// and keeps the result only if it lowers the objective.
#pragma once

#include <vector>

#include "quadnet/solvers/cholesky.hpp"
#include "quadnet/solvers/solver.hpp"

namespace quadnet::detail {

class Anderson {
 public:
  static constexpr Index memory = 10;

  explicit Anderson(bool enabled) : enabled_(enabled) {}

  /// Whether the next iterate starts a new series.
  [[nodiscard]] bool fresh() const { return iterates_.empty(); }
  void restart() { iterates_.clear(); }

  /// Call after each pass. True if the point has moved.
  template <Backend B>
  bool update(Subproblem<B>& problem) {
    if (!enabled_) return false;
    iterates_.push_back(problem.point.beta);
    if (std::ssize(iterates_) <= memory) return false;
    const bool moved = problem.violation(problem.point) > problem.goal && leap(problem);
    restart();
    return moved;
  }

 private:
  template <Backend B>
  bool leap(Subproblem<B>& problem) const {
    const Eigen::VectorXd& last = iterates_.back();
    const Eigen::VectorXd target = extrapolate();
    Eigen::VectorXd clipped(last.size());
    for (Index t = 0; t < last.size(); ++t)
      clipped[t] = problem.penalty[t].on_side_of(last[t], target[t]);
    if (problem.try_point(std::move(clipped))) return true;
    // Among collinear terms a clipped leap fails: go as far as the first kink, or follow the drift.
    const auto on_support = [&](Eigen::VectorXd d) {
      for (Index t = 0; t < d.size(); ++t) d[t] = last[t] != 0 ? d[t] : 0;
      return d;
    };
    return problem.search_along(on_support(target - last)) ||
           problem.search_along(on_support(last - iterates_[memory / 2]));
  }

  [[nodiscard]] Eigen::VectorXd extrapolate() const {
    const Eigen::VectorXd& last = iterates_.back();
    std::vector<Eigen::VectorXd> steps;
    double trace = 0;
    for (Index i = 0; i < memory; ++i) {
      steps.push_back(difference(iterates_[i + 1], iterates_[i], last.size()));
      trace += dot(steps[i], steps[i]);
    }
    Eigen::MatrixXd products(memory, memory);
    Eigen::VectorXd weights(memory);
    for (Index i = 0; i < memory; ++i) {
      for (Index k = 0; k <= i; ++k) products(i, k) = dot(steps[i], steps[k]);
      products(i, i) += 1e-10 * trace;
      weights[i] = 1;
    }
    const Cholesky factor(products, 0);
    if (!factor.succeeded()) return last;
    weights = factor.solve(weights);
    const double total = weights.sum();
    Eigen::VectorXd beta = last;
    for (Index i = 0; i + 1 < memory; ++i) {
      add_multiple(beta, weights[i] / total, difference(iterates_[i + 1], last));
    }
    return beta;
  }

  bool enabled_;
  std::vector<Eigen::VectorXd> iterates_;
};

}  // namespace quadnet::detail
