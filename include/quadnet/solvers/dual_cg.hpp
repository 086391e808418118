// Nonlinear conjugate gradients on the dual, which is smooth when every term has l2 > 0. It suits
// dense solutions under a strong ridge, and a few large eigenvalues of H cost it only a few steps.
//
// The dual variable is a residual, held here as that of coefficients a. It implies the primal point
// b = ST(g(a), l1) / l2, and the dual's gradient is Z (b - a). So one product with H gives the next
// direction, the exact line search, and the KKT violation of b.
#pragma once

#include <algorithm>
#include <cmath>

#include "quadnet/solvers/solver.hpp"

namespace quadnet::detail {

/// The root of the dual's derivative along a direction d, which is piecewise linear and falling.
/// `product` is H d, `curvature` is d' H d, and `offset` is a' H d.
inline double dual_line_search(std::span<const TermPenalty> penalty,
                               const Eigen::VectorXd& gradient, const Eigen::VectorXd& product,
                               double curvature, double offset) {
  double low = 0;
  double high = infinity;
  double step = 0;
  for (int trial = 0; trial < 30; ++trial) {
    double value = -offset - step * curvature;
    double slope = curvature;
    for (Index t = 0; t < product.size(); ++t) {
      const TermPenalty& p = penalty[t];
      const double b = p.minimizer(gradient[t] - step * product[t], 0);
      value += product[t] * b;
      if (p.smooth_at(b)) slope += product[t] * product[t] / p.l2;
    }
    (value > 0 ? low : high) = step;
    const double newton = step + value / slope;
    if (!(std::abs(newton - step) > 1e-4 * step)) return newton;
    step = newton > low && newton < high ? newton : (low + high) / 2;
  }
  return step;
}

/// At most `max_passes` steps. The problem's point moves only to points of lower objective.
template <Backend B>
void dual_conjugate_gradients(Subproblem<B>& problem, Index max_passes) {
  Point dual = problem.point;
  Point primal = dual;
  Eigen::VectorXd direction = zeros(problem.size());
  Eigen::VectorXd direction_product = direction;
  Eigen::VectorXd last_product = direction;
  double last_square = infinity;
  for (Index pass = 0; pass < max_passes && problem.next_pass(problem.set.multiply_cost());
       ++pass) {
    for (Index t = 0; t < problem.size(); ++t) {
      primal.beta[t] = problem.penalty[t].minimizer(dual.gradient[t], 0);
    }
    const Eigen::VectorXd ascent = difference(primal.beta, dual.beta);
    const Eigen::VectorXd product = problem.set.multiply(ascent);
    primal.gradient = difference(dual.gradient, product);
    if (problem.change(problem.point, primal) < 0) problem.point = primal;

    const double square = dot(ascent, product);
    if (!(square > 0)) return;
    const double polak_ribiere = std::max(0.0, (square - dot(ascent, last_product)) / last_square);
    direction = combination(ascent, polak_ribiere, direction);
    direction_product = combination(product, polak_ribiere, direction_product);
    const double step =
        dual_line_search(problem.penalty, dual.gradient, direction_product,
                         dot(direction, direction_product), dot(dual.beta, direction_product));
    add_multiple(dual.beta, step, direction);
    add_multiple(dual.gradient, -step, direction_product);
    last_product = product;
    last_square = square;
  }
}

}  // namespace quadnet::detail
