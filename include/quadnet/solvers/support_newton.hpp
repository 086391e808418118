// A Newton step on the support S, where the penalty is smooth: solve
//   (H_SS + l2) d = g - l2 b - l1 sign(b)
// by Cholesky. It cures the crawl of descent among nearly collinear terms.
#pragma once

#include <cmath>
#include <vector>

#include "quadnet/solvers/cholesky.hpp"
#include "quadnet/solvers/solver.hpp"

namespace quadnet::detail {

inline std::vector<std::int32_t> smooth_terms(std::span<const TermPenalty> penalty,
                                              const Eigen::VectorXd& beta) {
  std::vector<std::int32_t> support;
  for (std::int32_t t = 0; t < beta.size(); ++t) {
    if (penalty[t].smooth_at(beta[t])) support.push_back(t);
  }
  return support;
}

/// Nanoseconds to factor a matrix of this size, and to take one term out of the factor.
inline double cholesky_cost(double size) { return size * size * (0.018 * size + 3) + 2000; }
inline double removal_cost(double size) { return size * size + 200; }

/// Follows the step to its first kink or bound, pins that term there, and goes on with the rest.
/// The set must have its Gram matrix. Returns the estimated cost.
template <Backend B>
double newton_on_support(Subproblem<B>& problem) {
  const Point& point = problem.point;
  const std::vector<std::int32_t> support = smooth_terms(problem.penalty, point.beta);
  const Index size = std::ssize(support);
  if (size == 0) return 0;
  Eigen::MatrixXd hessian = problem.set.gram().submatrix(support);
  std::vector<TermPenalty> penalty;
  Eigen::VectorXd beta = zeros(size);
  Eigen::VectorXd pull = zeros(size);
  for (Index s = 0; s < size; ++s) {
    const TermPenalty& p = problem.penalty[support[s]];
    penalty.push_back(p);
    hessian(s, s) += p.l2;
    beta[s] = point.beta[support[s]];
    pull[s] = p.net_pull(beta[s], point.gradient[support[s]]);
  }
  Cholesky factor(hessian, 64 * problem.set.roundoff() * std::sqrt(real(size)));
  double cost = cholesky_cost(real(size));

  for (Index pinned = 0; pinned < size && factor.succeeded(); ++pinned) {
    double length = 1;
    const Index blocking = advance(penalty, factor.solve(pull), length, beta);
    if (blocking < 0) break;
    add_multiple(pull, -length, pull);
    factor.pin(blocking);
    cost += removal_cost(real(size));
  }
  Eigen::VectorXd next = point.beta;
  for (Index s = 0; s < size; ++s) next[support[s]] = beta[s];
  problem.try_point(std::move(next));
  return cost;
}

}  // namespace quadnet::detail
