// A dense matrix that is stored in strips of four rows, so that a tile of A A' reads two
// contiguous streams. Eigen's factorization and products would do the work of this file and of
// cholesky.hpp, but they take four seconds to compile, and are no faster at -O2.
#pragma once

#include <array>

#include "quadnet/model/vectors.hpp"

namespace quadnet::detail {

class Strips {
 public:
  static constexpr Index height = 4;
  using Four = std::array<double, height>;
  /// By columns.
  using Tile = std::array<Four, height>;

  /// All zeros. The rows are rounded up to whole strips.
  Strips(Index rows, Index columns)
      : strips_(ceil_div(rows, height)),
        columns_(columns),
        values_(zeros(strips_ * height * columns)) {}

  [[nodiscard]] Index strips() const { return strips_; }

  /// A strip's four entries in one column. Those of the next columns follow.
  [[nodiscard]] double* at(Index strip, Index column) {
    return values_.data() + (strip * columns_ + column) * height;
  }
  [[nodiscard]] const double* at(Index strip, Index column) const {
    return values_.data() + (strip * columns_ + column) * height;
  }
  [[nodiscard]] double& operator()(Index row, Index column) {
    return at(row / height, column)[row % height];
  }

  /// Strip i times the transpose of strip j, over the first `depth` columns.
  [[nodiscard]] Tile product(Index i, Index j, Index depth) const {
    Tile sums{};
    const double* a = at(i, 0);
    const double* b = at(j, 0);
    for (Index k = 0; k < depth; ++k, a += height, b += height) {
      QUADNET_UNROLL
      for (Index c = 0; c < height; ++c) {
        QUADNET_UNROLL
        for (Index r = 0; r < height; ++r) sums[c][r] += a[r] * b[c];
      }
    }
    return sums;
  }

 private:
  Index strips_, columns_;
  Eigen::VectorXd values_;
};

}  // namespace quadnet::detail
