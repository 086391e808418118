// The raw features as compressed columns. Copies of a SparseTable share its memory.
#pragma once

#include <Eigen/SparseCore>
#include <memory>
#include <span>
#include <vector>

#include "quadnet/model/model.hpp"

namespace quadnet {

class SparseTable {
 public:
  using Matrix = Eigen::SparseMatrix<double, Eigen::ColMajor, Index>;

  template <class Derived>
  explicit SparseTable(const Eigen::SparseMatrixBase<Derived>& X)
      : matrix_(std::make_shared<Matrix>(X.derived().template cast<double>())) {}

  [[nodiscard]] Index rows() const { return matrix_->rows(); }
  [[nodiscard]] Index features() const { return matrix_->cols(); }
  [[nodiscard]] const Matrix& matrix() const { return *matrix_; }

  /// The rows must be in ascending order.
  [[nodiscard]] SparseTable select(std::span<const Index> rows) const {
    std::vector<Index> place(this->rows(), -1);
    for (Index i = 0; i < std::ssize(rows); ++i) place[rows[i]] = i;
    Matrix part(std::ssize(rows), features());
    for (Index j = 0; j < features(); ++j) {
      part.startVec(j);
      for (Matrix::InnerIterator entry(*matrix_, j); entry; ++entry) {
        if (place[entry.row()] >= 0) part.insertBack(place[entry.row()], j) = entry.value();
      }
    }
    part.finalize();
    return SparseTable(part);
  }

 private:
  std::shared_ptr<const Matrix> matrix_;
};

namespace detail {

/// Lets a model predict from sparse rows, of which only a few at a time become dense.
template <class Derived>
class RowSource<Derived, Eigen::Sparse> {
 public:
  explicit RowSource(const Derived& X) : rows_(X.template cast<double>()) {}

  void copy(Index first, Index rows, const std::vector<Index>& /*used*/,
            const std::vector<Index>& slot, std::vector<RowBatch>& block) const {
    for (RowBatch& feature : block) feature.fill(0);
    for (Index i = 0; i < rows; ++i) {
      for (typename Rows::InnerIterator entry(rows_, first + i); entry; ++entry) {
        if (slot[entry.col()] >= 0) block[slot[entry.col()]][i] = entry.value();
      }
    }
  }

 private:
  using Rows = Eigen::SparseMatrix<double, Eigen::RowMajor, Index>;
  Rows rows_;
};

}  // namespace detail
}  // namespace quadnet
