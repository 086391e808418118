// A dense matrix that is stored in strips of four rows, so that a tile of A A' reads two
// contiguous streams. Eigen's factorization and products would do the work of this file and of
// cholesky.hpp, but they take four seconds to compile, and are slower at plain -O2.
#pragma once

#include <array>
#include <cstring>
#include <type_traits>

#include "quadnet/backend/instruction_set.hpp"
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
    Tile result;
    vectorized(set_, [&](auto width) QUADNET_KERNEL {
      using Lanes = std::conditional_t<decltype(width)::bytes == 16, TwoLanes, FourLanes>;
      multiply<Lanes>(at(i, 0), at(j, 0), depth, result);
    });
    return result;
  }

 private:
  // The CPU backend's `Pack` is more than nvcc can parse, and every backend needs this file.
  using TwoLanes = double __attribute__((vector_size(16)));
  using FourLanes = double __attribute__((vector_size(32)));

  template <class Lanes>
  QUADNET_KERNEL static void multiply(const double* a, const double* b, Index depth, Tile& result) {
    constexpr Index lanes = sizeof(Lanes) / sizeof(double);
    Lanes sums[height * height / lanes] = {};
    for (Index k = 0; k < depth; ++k, a += height, b += height) {
      QUADNET_UNROLL
      for (Index entry = 0; entry < height * height; entry += lanes) {
        Lanes left;
        std::memcpy(&left, a + entry % height, sizeof left);
        sums[entry / lanes] += left * b[entry / height];
      }
    }
    QUADNET_UNROLL
    for (Index entry = 0; entry < height * height; entry += lanes)
      std::memcpy(&result[entry / height][entry % height], &sums[entry / lanes], sizeof(Lanes));
  }

  Index strips_, columns_;
  Eigen::VectorXd values_;
  InstructionSet set_ = default_instruction_set();
};

}  // namespace quadnet::detail
