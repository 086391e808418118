// The `GramMatrix` of the backends in host memory, in floats or in doubles.
#pragma once

#include <span>

#include "quadnet/backend/cpu/gram_descent.hpp"

namespace quadnet::detail {

class HostGram {
 public:
  HostGram(bool in_floats, const Machine& machine)
      : in_floats_(in_floats), floats_(machine), doubles_(machine) {}

  [[nodiscard]] Index size() const { return in_floats_ ? floats_.size() : doubles_.size(); }
  void append(const Sums& rows) { in_floats_ ? floats_.append(rows) : doubles_.append(rows); }

  [[nodiscard]] Eigen::MatrixXd submatrix(std::span<const std::int32_t> indices) const {
    return in_floats_ ? floats_.submatrix(indices) : doubles_.submatrix(indices);
  }
  [[nodiscard]] Eigen::VectorXd multiply(const Eigen::VectorXd& d) const {
    return in_floats_ ? floats_.multiply(d) : doubles_.multiply(d);
  }
  void descend(const Epoch& epoch, Eigen::VectorXd& gradient) const {
    in_floats_ ? GramDescent(floats_, epoch, gradient).in_order()
               : GramDescent(doubles_, epoch, gradient).in_order();
  }
  Index descend_greedily(const Epoch& epoch, double goal, Index most,
                         Eigen::VectorXd& gradient) const {
    return in_floats_ ? GramDescent(floats_, epoch, gradient).greedily(goal, most)
                      : GramDescent(doubles_, epoch, gradient).greedily(goal, most);
  }

 private:
  bool in_floats_;
  /// One of the two stays empty.
  GramColumns<float> floats_;
  GramColumns<double> doubles_;
};

}  // namespace quadnet::detail
