// Proximal gradient steps whose length is that of Barzilai and Borwein, d' H d / |H d|^2 for the
// last step d. On a large set of weakly correlated terms it takes about as many passes as
// coordinate descent, and its passes are threaded products where descent's are serial.
#pragma once

#include "quadnet/solvers/solver.hpp"

namespace quadnet::detail {

/// At most `max_passes` steps. They may go uphill, but the problem's point moves only downhill.
template <Backend B>
void spectral_gradient(Subproblem<B>& problem, Index max_passes) {
  const Eigen::VectorXd& diagonal = problem.set.diagonal();
  Point current = problem.point;
  Eigen::VectorXd d = zeros(problem.size());
  double curvature = 1;
  for (Index pass = 0; pass < max_passes && problem.next_pass(problem.set.multiply_cost());
       ++pass) {
    for (Index t = 0; t < problem.size(); ++t) {
      const double before = current.beta[t];
      current.beta[t] =
          problem.penalty[t].step(before, current.gradient[t], curvature * diagonal[t]);
      d[t] = current.beta[t] - before;
    }
    const Eigen::VectorXd product = problem.set.multiply(d);
    add_multiple(current.gradient, -1, product);
    if (problem.change(problem.point, current) < 0) problem.point = current;
    const double along = dot(d, product);
    if (!(along > 0)) return;
    curvature = 0;
    for (Index t = 0; t < problem.size(); ++t) curvature += product[t] * product[t] / diagonal[t];
    curvature /= along;
  }
}

}  // namespace quadnet::detail
