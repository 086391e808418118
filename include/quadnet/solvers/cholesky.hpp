// The Cholesky factor L L' of a positive semidefinite matrix, from which terms can be taken out.
#pragma once

#include <cmath>
#include <vector>

#include "quadnet/solvers/strips.hpp"

namespace quadnet::detail {

class Cholesky {
 public:
  /// Reads the lower triangle. It adds to the diagonal the least multiple of that diagonal, from
  /// `damping` up, that rounding allows. With no damping it tries once.
  Cholesky(const Eigen::MatrixXd& matrix, double damping)
      : size_(matrix.rows()),
        factor_(size_, padded_size()),
        inverse_diagonal_(zeros(padded_size())) {
    do {
      succeeded_ = factorize(matrix, damping);
      damping *= 10;
    } while (!succeeded_ && damping > 0 && damping < 1);
  }

  [[nodiscard]] bool succeeded() const { return succeeded_; }

  /// Pinned terms get 0.
  [[nodiscard]] Eigen::VectorXd solve(const Eigen::VectorXd& right) const {
    Eigen::VectorXd padded_x = padded(right, padded_size());
    double* x = padded_x.data();
    for (Index i = 0; i < factor_.strips(); ++i) solve_forward(i, x);
    for (Index i = factor_.strips(); i-- > 0;) solve_backward(i, x);
    for (const Index term : pinned_) x[term] = 0;
    return to_eigen({x, x + size_});
  }

  /// Takes a term out in O(size^2), by giving it an all but infinite curvature: Givens rotations
  /// turn [L, w] into [L, 0].
  void pin(Index term) {
    Eigen::VectorXd w = zeros(padded_size());
    w[term] = 1e30;
    for (Index k = term; k < size_; ++k) {
      inverse_diagonal_[k] = 1 / std::sqrt(factor_(k, k) * factor_(k, k) + w[k] * w[k]);
      const double cosine = factor_(k, k) * inverse_diagonal_[k];
      const double sine = w[k] * inverse_diagonal_[k];
      for (Index i = k / height; i < factor_.strips(); ++i) {
        const Four l = four(factor_.at(i, k));
        const Four rest = four(&w[i * height]);
        for (Index r = 0; r < height; ++r) factor_.at(i, k)[r] = cosine * l[r] + sine * rest[r];
        for (Index r = 0; r < height; ++r) w[i * height + r] = cosine * rest[r] - sine * l[r];
      }
      w[k] = 0;
    }
    pinned_.push_back(term);
  }

 private:
  static constexpr Index height = Strips::height;
  using Four = Strips::Four;

  static Four four(const double* from) { return {from[0], from[1], from[2], from[3]}; }
  [[nodiscard]] Index padded_size() const { return round_up(size_, height); }

  /// A strip at a time: L_ij L_jj' = A_ij - the sum over k < j of L_ik L_jk'.
  bool factorize(const Eigen::MatrixXd& matrix, double damping) {
    for (Index k = 0; k < padded_size(); ++k) {
      factor_(k, k) = k < size_ ? matrix(k, k) * (1 + damping) : 1;
      for (Index i = k + 1; i < size_; ++i) factor_(i, k) = matrix(i, k);
    }
    for (Index i = 0; i < factor_.strips(); ++i) {
      for (Index j = 0; j <= i; ++j) {
        if (!finish_tile(i, j)) return false;
      }
    }
    return true;
  }

  bool finish_tile(Index i, Index j) {
    const Index first = j * height;
    const Strips::Tile known = factor_.product(i, j, first);
    double* tile = factor_.at(i, first);
    const double* diagonal_tile = factor_.at(j, first);
    QUADNET_UNROLL
    for (Index c = 0; c < height; ++c) {
      Four column = four(tile + c * height);
      for (Index r = 0; r < height; ++r) column[r] -= known[c][r];
      for (Index k = 0; k < c; ++k) {
        for (Index r = 0; r < height; ++r)
          column[r] -= tile[k * height + r] * diagonal_tile[k * height + c];
      }
      if (i == j) {
        if (!(column[c] > 0)) return false;
        inverse_diagonal_[first + c] = 1 / std::sqrt(column[c]);
        for (Index r = 0; r < c; ++r) column[r] = 0;
      }
      const double scale = inverse_diagonal_[first + c];
      for (Index r = 0; r < height; ++r) tile[c * height + r] = column[r] * scale;
    }
    return true;
  }

  /// Strip i of L x = b, in place.
  void solve_forward(Index i, double* x) const {
    const Index first = i * height;
    Strips::Tile known{};
    const double* l = factor_.at(i, 0);
    for (Index k = 0; k < first; k += height, l += height * height) {
      add_tile(known, l, [&](Index /*row*/, Index column) { return x[k + column]; });
    }
    for (Index r = 0; r < height; ++r) {
      double rest = x[first + r] - (known[0][r] + known[1][r]) - (known[2][r] + known[3][r]);
      for (Index c = 0; c < r; ++c) rest -= l[c * height + r] * x[first + c];
      x[first + r] = rest * inverse_diagonal_[first + r];
    }
  }

  /// Strip j of L' x = b, in place.
  void solve_backward(Index j, double* x) const {
    const Index first = j * height;
    Strips::Tile known{};
    for (Index i = j + 1; i < factor_.strips(); ++i) {
      const double* solved = x + i * height;
      add_tile(known, factor_.at(i, first),
               [&](Index row, Index /*column*/) { return solved[row]; });
    }
    for (Index c = height; c-- > 0;) {
      double rest = x[first + c] - (known[c][0] + known[c][1]) - (known[c][2] + known[c][3]);
      for (Index r = c + 1; r < height; ++r) rest -= factor_.at(j, first + c)[r] * x[first + r];
      x[first + c] = rest * inverse_diagonal_[first + c];
    }
  }

  /// Adds to `sums` each entry of a tile times factor(row, column).
  template <class Factor>
  static void add_tile(Strips::Tile& sums, const double* tile, const Factor& factor) {
    QUADNET_UNROLL
    for (Index c = 0; c < height; ++c) {
      QUADNET_UNROLL
      for (Index r = 0; r < height; ++r) sums[c][r] += tile[c * height + r] * factor(r, c);
    }
  }

  Index size_;
  Strips factor_;
  Eigen::VectorXd inverse_diagonal_;
  std::vector<Index> pinned_;
  bool succeeded_ = false;
};

}  // namespace quadnet::detail
