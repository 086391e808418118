// Refits on the selected terms S, under squared loss. With g = Z_S' r / n:
//   relaxed   b + relaxation * d,   d = H_SS^+ g             (b + d is least squares on S)
//   CLEAR     b + rho * d,          d = (H_SS + l2)^+ g,     rho = d' g / d' H_SS d
// A term that is at a bound, or meets one, stays there while the others are refitted.
#pragma once

#include <numeric>
#include <vector>

#include "quadnet/model/options.hpp"
#include "quadnet/solvers/support_newton.hpp"

namespace quadnet::detail {

template <Backend B>
Eigen::VectorXd debias(const WorkingSet<B>& set, std::span<const TermPenalty> penalty,
                       const Point& point, const FitOptions& options) {
  const std::vector<std::int32_t> support = smooth_terms(penalty, point.beta);
  const Index size = std::ssize(support);
  if (size == 0) return point.beta;
  together(set.backend().communicator(), [&] {
    require_memory(32 * real(size) * real(size), "debiasing " + std::to_string(size) + " terms");
  });
  std::vector<Column> columns;
  std::vector<TermPenalty> bounds;
  Eigen::VectorXd start = zeros(size);
  Eigen::VectorXd gradient = zeros(size);
  Eigen::VectorXd ridge = zeros(size);
  for (Index s = 0; s < size; ++s) {
    columns.push_back(set.terms()[support[s]].column);
    bounds.push_back({0, 0, penalty[support[s]].lower, penalty[support[s]].upper});
    start[s] = point.beta[support[s]];
    gradient[s] = point.gradient[support[s]];
    if (options.debias == Debias::clear) ridge[s] = penalty[support[s]].l2;
  }
  Sums hessian;
  set.backend().gram_rows(Precision::exact, set.weights(), columns, 0, hessian);
  Eigen::MatrixXd system(size, size);
  for (Index s = 0; s < size; ++s) {
    for (Index t = s; t < size; ++t) system(t, s) = hessian(s, t) = hessian(t, s);
    system(s, s) += ridge[s];
  }
  Cholesky factor(system, 1e-10);

  // Refining a damped solve converges to the shortest solution, also where S is singular.
  Eigen::VectorXd refit = start;
  Eigen::VectorXd d = zeros(size);
  Eigen::VectorXd product = d;
  Eigen::VectorXd pull = gradient;
  for (int refinements = 0; refinements < 8;) {
    double length = 1;
    const Index blocking = advance(bounds, factor.solve(pull), length, refit);
    if (blocking >= 0) factor.pin(blocking);
    refinements += blocking < 0 ? 1 : 0;
    d = difference(refit, start);
    for (Index s = 0; s < size; ++s) {
      product[s] = std::inner_product(d.data(), d.data() + size, &hessian(s, 0), 0.0);
      pull[s] = gradient[s] - product[s] - ridge[s] * d[s];
    }
  }
  const double curvature = dot(d, product);
  const double rho = curvature > 0 ? dot(d, gradient) / curvature : 1;
  double length = options.debias == Debias::clear ? rho : options.relaxation;
  refit = start;
  advance(bounds, d, length, refit);
  Eigen::VectorXd beta = point.beta;
  for (Index s = 0; s < size; ++s) beta[support[s]] = refit[s];
  return beta;
}

}  // namespace quadnet::detail
