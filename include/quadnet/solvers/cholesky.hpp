// The Cholesky factor of a positive semidefinite matrix, from which terms can be taken out.
#pragma once

#include <Eigen/Cholesky>
#include <vector>

#include "quadnet/model/common.hpp"

namespace quadnet::detail {

class Cholesky {
 public:
  /// Reads the lower triangle. It adds to the diagonal the least multiple of that diagonal, from
  /// `damping` up, that rounding allows. With no damping it tries once.
  Cholesky(Eigen::MatrixXd matrix, double damping) {
    do {
      for (Index t = 0; t < matrix.rows(); ++t) matrix(t, t) *= 1 + damping;
      factor_.compute(matrix);
      damping *= 10;
    } while (!succeeded() && damping > 0 && damping < 1);
  }

  [[nodiscard]] bool succeeded() const { return factor_.info() == Eigen::Success; }

  /// Pinned terms get 0.
  [[nodiscard]] Eigen::VectorXd solve(Eigen::VectorXd right) const {
    factor_.solveInPlace(right);
    for (const Index term : pinned_) right[term] = 0;
    return right;
  }

  /// Takes a term out in O(size^2), by giving it an all but infinite curvature.
  void pin(Index term) {
    Eigen::VectorXd unit = padded({}, factor_.rows());
    unit[term] = 1;
    factor_.rankUpdate(unit, 1e60);
    pinned_.push_back(term);
  }

 private:
  Eigen::LLT<Eigen::MatrixXd> factor_;
  std::vector<Index> pinned_;
};

}  // namespace quadnet::detail
