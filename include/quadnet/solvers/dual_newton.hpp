// Newton's method on the dual of dual_cg.hpp, for more active terms than rows under a weak ridge.
// With Y = sqrt(h) Z and the terms A that the dual point makes active, each step solves
//   (I + Y_A diag(1 / l2) Y_A') d = Y b - f,
// which has one equation for each row. Unlike a step on the support, it may let any number of terms
// in and out at once. It needs the working set's columns, and so all rows in this process's memory.
#pragma once

#include <cmath>
#include <vector>

#include "quadnet/solvers/cholesky.hpp"
#include "quadnet/solvers/dual_cg.hpp"

namespace quadnet::detail {

template <class B>
concept RowsOnHost = DescendsOnRows<B> && std::same_as<typename B::Vector, Eigen::VectorXd>;

/// Nanoseconds for one step, and for a typical call.
inline double dual_step_cost(double rows, double terms) {
  return rows * rows * (0.035 * rows + 5) + rows * terms;
}
inline double dual_newton_cost(double rows, double terms) {
  return terms * (1000 + 0.1 * rows * rows) + 10 * dual_step_cost(rows, terms);
}

template <RowsOnHost B>
Eigen::MatrixXd weighted_columns(const WorkingSet<B>& set) {
  Eigen::VectorXd roots = set.weights();
  for (double& weight : roots) weight = std::sqrt(weight);
  Eigen::MatrixXd columns(roots.size(), set.size());
  const Eigen::VectorXd one = Eigen::VectorXd::Ones(1);
  Eigen::VectorXd z;
  for (Index t = 0; t < set.size(); ++t) {
    ColumnProducts(set.products().columns().subspan(t, 1))
        .forward(set.backend(), Precision::exact, one, z);
    for (Index i = 0; i < z.size(); ++i) columns(i, t) = roots[i] * z[i];
  }
  return columns;
}

/// The matrix of a step. Only the terms that change sides are added or taken off.
class DualHessian {
 public:
  explicit DualHessian(const Eigen::MatrixXd& columns)
      : columns_(columns),
        matrix_(Eigen::MatrixXd::Identity(columns.rows(), columns.rows())),
        active_(columns.cols()) {}

  [[nodiscard]] Cholesky factor(std::span<const TermPenalty> penalty, const Eigen::VectorXd& beta) {
    for (const int sign : {1, -1}) {
      std::vector<Index> changed;
      for (Index t = 0; t < beta.size(); ++t) {
        if ((penalty[t].smooth_at(beta[t]) ? 1 : 0) - active_[t] != sign) continue;
        changed.push_back(t);
        active_[t] += sign;
      }
      Eigen::MatrixXd scaled(columns_.rows(), changed.size());
      for (Index c = 0; c < scaled.cols(); ++c) {
        const double scale = 1 / std::sqrt(penalty[changed[c]].l2);
        for (Index i = 0; i < scaled.rows(); ++i) scaled(i, c) = scale * columns_(i, changed[c]);
      }
      if (!changed.empty()) matrix_.selfadjointView<Eigen::Lower>().rankUpdate(scaled, sign);
    }
    return {matrix_, 1e-15};
  }

 private:
  const Eigen::MatrixXd& columns_;
  Eigen::MatrixXd matrix_;
  std::vector<int> active_;
};

/// Every term must have l2 > 0. The problem's point moves only downhill, or to a solution.
template <RowsOnHost B>
void dual_newton(Subproblem<B>& problem) {
  const Eigen::MatrixXd columns = weighted_columns(problem.set);
  const auto times = [&](const Eigen::VectorXd& d) -> Eigen::VectorXd { return columns * d; };
  const auto transposed = [&](const Eigen::VectorXd& v) -> Eigen::VectorXd {
    return columns.transpose() * v;
  };
  DualHessian hessian(columns);
  Eigen::VectorXd fitted = times(problem.point.beta);
  Eigen::VectorXd gradient = problem.point.gradient;
  Point primal = problem.point;
  const double cost = dual_step_cost(real(columns.rows()), real(columns.cols()));
  for (int pass = 0; pass < 200 && problem.next_pass(cost); ++pass) {
    for (Index t = 0; t < problem.size(); ++t)
      primal.beta[t] = problem.penalty[t].minimizer(gradient[t], 0);
    const Eigen::VectorXd ascent = times(primal.beta) - fitted;
    primal.gradient = gradient - transposed(ascent);
    const bool solved = problem.violation(primal) <= problem.goal;
    if (solved || problem.change(problem.point, primal) < 0) problem.point = primal;
    if (solved) return;

    const Cholesky factor = hessian.factor(problem.penalty, primal.beta);
    if (!factor.succeeded()) return;
    const Eigen::VectorXd direction = factor.solve(ascent);
    const Eigen::VectorXd product = transposed(direction);
    const double step = dual_line_search(problem.penalty, gradient, product,
                                         direction.dot(direction), fitted.dot(direction));
    if (!(step > 0)) return;
    fitted += step * direction;
    gradient -= step * product;
  }
}

}  // namespace quadnet::detail
