// The largest eigenvalue of a symmetric operator, by the Lanczos recurrence, and the step sizes
// that come from it.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "quadnet/model/random.hpp"
#include "quadnet/model/vectors.hpp"

namespace quadnet::detail {

/// The largest eigenvalue of a positive semidefinite tridiagonal matrix T. It is the least x for
/// which x I - T has only positive pivots.
inline double tridiagonal_norm(const std::vector<double>& diagonal,
                               const std::vector<double>& beside) {
  double low = *std::max_element(diagonal.data(), diagonal.data() + diagonal.size());
  double high = 3 * low;
  for (int halving = 0; halving < 30; ++halving) {
    const double x = (low + high) / 2;
    double pivot = x - diagonal[0];
    for (std::size_t i = 1; i < diagonal.size() && pivot > 0; ++i) {
      pivot = x - diagonal[i] - beside[i - 1] * beside[i - 1] / pivot;
    }
    (pivot > 0 ? high : low) = x;
  }
  return high;
}

inline Eigen::VectorXd normalized(const Eigen::VectorXd& v) {
  return combination({}, 1 / std::sqrt(dot(v, v)), v, v.size());
}

/// An estimate from below, which ends when a step raises it by less than `tolerance` of itself.
template <class Operator>
double lanczos(Index size, const Operator& multiply, Random& random, double tolerance = 1e-2) {
  Eigen::VectorXd current(size);
  for (double& value : current) value = random.uniform() - 0.4;
  current = normalized(current);
  Eigen::VectorXd previous = zeros(size);
  std::vector<double> diagonal;
  std::vector<double> beside;
  double estimate = 0;
  for (Index step = 0; step < std::min<Index>(size, 100); ++step) {
    Eigen::VectorXd next = multiply(current);
    diagonal.push_back(dot(next, current));
    add_multiple(next, -diagonal.back(), current);
    if (step > 0) add_multiple(next, -beside.back(), previous);
    const double before = std::exchange(estimate, tridiagonal_norm(diagonal, beside));
    beside.push_back(std::sqrt(dot(next, next)));
    if (beside.back() <= 1e-8 * estimate) break;
    if (step >= 3 && estimate - before <= tolerance * estimate) break;
    previous = std::exchange(current, normalized(next));
  }
  return estimate;
}

/// A Lipschitz constant that corrects itself. It is kept relative to the Hessian's mean diagonal,
/// so that one estimate serves all the Newton weights along a path.
class Lipschitz {
 public:
  Lipschitz() = default;
  Lipschitz(double estimate, double mean_diagonal)
      : ratio_(std::max(1.0, estimate / mean_diagonal)) {}

  [[nodiscard]] bool known() const { return ratio_ > 0; }
  [[nodiscard]] double value(double mean_diagonal) const { return ratio_ * mean_diagonal; }

  void halve() { ratio_ = std::max(1.0, ratio_ / 2); }

  /// Whether a step d was safe, given d' H d and d' d. If not, the constant grows.
  bool confirm(double curvature, double length, double mean_diagonal) {
    if (!(curvature > 1.001 * value(mean_diagonal) * length)) return true;
    ratio_ = 1.2 * curvature / length / mean_diagonal;
    return false;
  }

 private:
  double ratio_ = 0;
};

}  // namespace quadnet::detail
