// Arithmetic on vectors with an entry for each term. An Eigen expression is compiled anew wherever
// it is written, which the solvers would pay for in seconds of every user's build.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "quadnet/model/common.hpp"

namespace quadnet::detail {

QUADNET_OUTLINE inline Eigen::VectorXd filled(Index size, double value) {
  Eigen::VectorXd result(size);
  std::fill_n(result.data(), size, value);
  return result;
}

QUADNET_OUTLINE inline Eigen::VectorXd padded(const double* values, Index count, Index size) {
  Eigen::VectorXd result(size);
  std::fill(std::copy_n(values, count, result.data()), result.data() + size, 0.0);
  return result;
}

inline Eigen::VectorXd zeros(Index size) { return padded(nullptr, 0, size); }

/// `values` followed by zeros.
inline Eigen::VectorXd padded(const Eigen::VectorXd& values, Index size) {
  return padded(values.data(), values.size(), size);
}

inline Eigen::VectorXd to_eigen(std::span<const double> values) {
  return padded(values.data(), std::ssize(values), std::ssize(values));
}

/// Entries beyond the end count as 0.
inline bool is_active(const Eigen::VectorXd& beta, Index t) {
  return t < beta.size() && beta[t] != 0;
}

/// The listed entries, or none if there are none to pick from.
QUADNET_OUTLINE inline Eigen::VectorXd pick(const Eigen::VectorXd& values,
                                            std::span<const Index> indices) {
  Eigen::VectorXd picked(values.size() > 0 ? std::ssize(indices) : 0);
  for (Index i = 0; i < picked.size(); ++i) picked[i] = values[indices[i]];
  return picked;
}

QUADNET_OUTLINE inline Index count_non_zeros(const Eigen::VectorXd& values) {
  return values.size() - std::count(values.data(), values.data() + values.size(), 0.0);
}

QUADNET_OUTLINE inline double dot(const Eigen::VectorXd& a, const Eigen::VectorXd& b) {
  std::array<double, 4> sums{};
  const double* x = a.data();
  const double* y = b.data();
  Index t = 0;
  for (; t + 4 <= a.size(); t += 4) {
    QUADNET_UNROLL
    for (Index lane = 0; lane < 4; ++lane) sums[lane] += x[t + lane] * y[t + lane];
  }
  for (; t < a.size(); ++t) sums[0] += x[t] * y[t];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

QUADNET_OUTLINE inline double l1_norm(const Eigen::VectorXd& values) {
  double sum = 0;
  for (Index t = 0; t < values.size(); ++t) sum += std::abs(values[t]);
  return sum;
}

/// sum += factor * values, which may be the shorter.
QUADNET_OUTLINE inline void add_multiple(Eigen::VectorXd& sum, double factor,
                                         const Eigen::VectorXd& values) {
  double* to = sum.data();
  const double* from = values.data();
  const Index size = values.size();
  for (Index t = 0; t + 1 < size; t += 2) {  // two at a time are vectorized even at -O2
    const double first = to[t] + factor * from[t];
    to[t + 1] += factor * from[t + 1];
    to[t] = first;
  }
  if (size % 2 == 1) to[size - 1] += factor * from[size - 1];
}

/// a + factor b, each followed by zeros up to `size`, which is by default that of a.
QUADNET_OUTLINE inline Eigen::VectorXd combination(const Eigen::VectorXd& a, double factor,
                                                   const Eigen::VectorXd& b, Index size = 0) {
  Eigen::VectorXd result = padded(a, std::max(size, a.size()));
  add_multiple(result, factor, b);
  return result;
}

inline Eigen::VectorXd difference(const Eigen::VectorXd& a, const Eigen::VectorXd& b,
                                  Index size = 0) {
  return combination(a, -1, b, size);
}

}  // namespace quadnet::detail
