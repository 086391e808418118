// Seeded tables for tests.
#pragma once

#include <cmath>
#include <numeric>
#include <vector>

#include "quadnet/model/random.hpp"
#include "quadnet/model/settings.hpp"

namespace quadnet::test {

using Eigen::MatrixXd;
using Eigen::VectorXd;

class Draw {
 public:
  explicit Draw(std::uint64_t seed) : random_(seed) {}

  double uniform() { return random_.uniform(); }
  bool chance(double p) { return uniform() < p; }
  /// From `low` to `high`, both included.
  Index between(Index low, Index high) {
    return low + static_cast<Index>(uniform() * detail::real(high - low + 1));
  }
  double normal() { return random_.normal(); }
  MatrixXd normal(Index rows, Index columns) {
    MatrixXd values(rows, columns);
    for (Index i = 0; i < values.size(); ++i) values(i) = normal();
    return values;
  }
  double count(double mean) {
    double events = 0;
    for (double time = -std::log(1 - uniform()); time < mean; time -= std::log(1 - uniform()))
      ++events;
    return events;
  }

  /// A response of the family around the linear predictor.
  VectorXd response(Family family, VectorXd eta, double noise = 0.5) {
    for (double& value : eta) {
      if (family == Family::gaussian) value += noise * normal();
      if (family == Family::binomial) value = chance(1 / (1 + std::exp(-value))) ? 1 : 0;
      if (family == Family::poisson) value = count(std::exp(std::min(value / 2, 4.0)));
    }
    return eta;
  }

 private:
  detail::Random random_;
};

struct Data {
  MatrixXd x;
  VectorXd y;
};

/// Correlated features in different units, with two main effects and two products. p >= 4.
inline Data example(Index n = 83, Index p = 7, Family family = Family::gaussian,
                    std::uint64_t seed = 1) {
  Draw draw(seed);
  MatrixXd x = draw.normal(n, p);
  for (Index j = 1; j < p; ++j) x.col(j) = 0.6 * x.col(j - 1) + 0.8 * x.col(j);
  const VectorXd eta =
      x.col(0) - 0.7 * x.col(2) + x.col(1).cwiseProduct(x.col(3)) + 0.4 * x.col(2).cwiseAbs2();
  for (Index j = 0; j < p; ++j)
    x.col(j) = (x.col(j).array() + detail::real(j % 3)) * detail::real(1 + j % 4);
  return {x, draw.response(family, eta)};
}

inline std::vector<Index> range(Index first, Index end) {
  std::vector<Index> indices(end - first);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

inline Data rows_of(const Data& data, const std::vector<Index>& rows) {
  Data part{MatrixXd(rows.size(), data.x.cols()), detail::pick(data.y, rows)};
  for (Index i = 0; i < part.x.rows(); ++i) part.x.row(i) = data.x.row(rows[i]);
  return part;
}

}  // namespace quadnet::test
