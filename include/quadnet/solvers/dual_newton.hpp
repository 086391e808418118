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
  return rows * rows * (0.018 * rows + 2) + rows * terms;
}
inline double dual_newton_cost(double rows, double terms) {
  return terms * (400 + 0.05 * rows * rows) + 10 * dual_step_cost(rows, terms);
}

/// Y, and the matrix of a step. Only the terms that change sides are added to it or taken off.
class DualSystem {
 public:
  template <RowsOnHost B>
  explicit DualSystem(const WorkingSet<B>& set)
      : rows_(set.weights().size()),
        columns_(set.size()),
        matrix_(rows_, rows_),
        active_(set.size()) {
    Eigen::VectorXd roots = set.weights();
    for (double& weight : roots) weight = std::sqrt(weight);
    const Eigen::VectorXd one = filled(1, 1);
    for (Index t = 0; t < set.size(); ++t) {
      ColumnProducts(set.products().columns().subspan(t, 1))
          .forward(set.backend(), Precision::exact, one, columns_[t]);
      set.backend().map(columns_[t], Product{}, columns_[t], roots);
    }
    std::fill_n(matrix_.data(), matrix_.size(), 0.0);
    for (Index i = 0; i < rows_; ++i) matrix_(i, i) = 1;
  }

  /// Y d.
  [[nodiscard]] Eigen::VectorXd times(const Eigen::VectorXd& d) const {
    Eigen::VectorXd sum = zeros(rows_);
    for (Index t = 0; t < d.size(); ++t) {
      if (d[t] != 0) add_multiple(sum, d[t], columns_[t]);
    }
    return sum;
  }

  /// Y' v.
  [[nodiscard]] Eigen::VectorXd transposed(const Eigen::VectorXd& v) const {
    Eigen::VectorXd sums = zeros(std::ssize(columns_));
    for (Index t = 0; t < sums.size(); ++t) sums[t] = dot(columns_[t], v);
    return sums;
  }

  [[nodiscard]] Cholesky factor(std::span<const TermPenalty> penalty, const Eigen::VectorXd& beta) {
    Strips changed(rows_, batch);
    for (const int sign : {1, -1}) {
      Index count = 0;
      for (Index t = 0; t < beta.size(); ++t) {
        if ((penalty[t].smooth_at(beta[t]) ? 1 : 0) - active_[t] != sign) continue;
        active_[t] += sign;
        const double scale = 1 / std::sqrt(penalty[t].l2);
        for (Index i = 0; i < rows_; ++i) changed(i, count) = scale * columns_[t][i];
        if (++count == batch) add(changed, std::exchange(count, 0), sign);
      }
      if (count > 0) add(changed, count, sign);
    }
    return {matrix_, 1e-15};
  }

 private:
  static constexpr Index batch = 96;

  /// The lower triangle += sign * C C', for the first `count` columns C.
  void add(const Strips& columns, Index count, int sign) {
    constexpr Index height = Strips::height;
    for (Index j = 0; j < rows_; j += height) {
      for (Index i = j; i < rows_; i += height) {
        const Strips::Tile tile = columns.product(i / height, j / height, count);
        for (Index c = 0; c < std::min(height, rows_ - j); ++c) {
          for (Index r = 0; r < std::min(height, rows_ - i); ++r)
            matrix_(i + r, j + c) += sign * tile[c][r];
        }
      }
    }
  }

  Index rows_;
  std::vector<Eigen::VectorXd> columns_;
  Eigen::MatrixXd matrix_;
  std::vector<int> active_;
};

/// Every term must have l2 > 0. The problem's point moves only downhill, or to a solution.
template <RowsOnHost B>
void dual_newton(Subproblem<B>& problem) {
  DualSystem system(problem.set);
  Eigen::VectorXd fitted = system.times(problem.point.beta);
  Eigen::VectorXd gradient = problem.point.gradient;
  Point primal = problem.point;
  const double cost = dual_step_cost(real(fitted.size()), real(problem.size()));
  for (int pass = 0; pass < 200 && problem.next_pass(cost); ++pass) {
    for (Index t = 0; t < problem.size(); ++t)
      primal.beta[t] = problem.penalty[t].minimizer(gradient[t], 0);
    const Eigen::VectorXd ascent = difference(system.times(primal.beta), fitted);
    primal.gradient = difference(gradient, system.transposed(ascent));
    const bool solved = problem.violation(primal) <= problem.goal;
    if (solved || problem.change(problem.point, primal) < 0) problem.point = primal;
    if (solved) return;

    const Cholesky factor = system.factor(problem.penalty, primal.beta);
    if (!factor.succeeded()) return;
    const Eigen::VectorXd direction = factor.solve(ascent);
    const Eigen::VectorXd product = system.transposed(direction);
    const double step = dual_line_search(problem.penalty, gradient, product,
                                         dot(direction, direction), dot(fitted, direction));
    if (!(step > 0)) return;
    add_multiple(fitted, step, direction);
    add_multiple(gradient, -step, product);
  }
}

}  // namespace quadnet::detail
