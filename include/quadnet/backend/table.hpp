// The raw features as column-major doubles. Copies of a Table share its memory.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <type_traits>

#include "quadnet/backend/buffer.hpp"
#include "quadnet/model/memory.hpp"

namespace quadnet {

class Table {
 public:
  using Matrix = Eigen::Map<const Eigen::MatrixXd, 0, Eigen::OuterStride<>>;

  Table() = default;

  /// Owns memory that `fill` writes through an `Eigen::Map<Eigen::MatrixXd>`.
  template <class Fill>
  Table(Index rows, Index features, Fill&& fill) : rows_(rows), features_(features), stride_(rows) {
    require_memory(8 * detail::real(rows) * detail::real(features), "the table");
    const auto buffer = std::make_shared<detail::Buffer<double>>(rows * features);
    fill(Eigen::Map<Eigen::MatrixXd>(buffer->data(), rows, features));
    data_ = {buffer, buffer->data()};
  }

  /// Copies any dense expression.
  template <class Derived>
  explicit Table(const Eigen::DenseBase<Derived>& X)
      : Table(X.rows(), X.cols(), [&](Eigen::Map<Eigen::MatrixXd> copy) {
          if constexpr (Derived::IsRowMajor && (Derived::Flags & Eigen::DirectAccessBit) != 0) {
            constexpr Index band = 128;  // transposed a band at a time, to stay in cache
            for (Index i = 0; i < X.rows(); i += band) {
              const Index rows = std::min(band, X.rows() - i);
              copy.middleRows(i, rows) = X.middleRows(i, rows).template cast<double>().matrix();
            }
          } else {
            copy = X.derived().template cast<double>().matrix();
          }
        }) {}

  /// Refers to X where it is column-major doubles in memory, and then X must outlive the table
  /// and all that is made from it. Anything else is copied.
  template <class Derived>
  static Table view(const Eigen::DenseBase<Derived>& X) {
    if constexpr (std::is_same_v<typename Derived::Scalar, double> && !Derived::IsRowMajor &&
                  (Derived::Flags & Eigen::DirectAccessBit) != 0) {
      if constexpr (Derived::InnerStrideAtCompileTime != 1) {
        if (X.derived().innerStride() != 1) return Table(X);
      }
      Table table;
      table.data_ = {table.data_, X.derived().data()};  // shares an owner of nothing
      table.rows_ = X.rows();
      table.features_ = X.cols();
      table.stride_ = X.derived().outerStride();
      return table;
    } else {
      return Table(X);
    }
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index features() const { return features_; }
  [[nodiscard]] const double* column(Index j) const { return data_.get() + j * stride_; }
  [[nodiscard]] Matrix matrix() const {
    return {data_.get(), rows_, features_, Eigen::OuterStride<>(stride_)};
  }

  /// Some neighbouring columns, in the same memory.
  [[nodiscard]] Table columns(Index first, Index count) const {
    Table part = *this;
    part.data_ = {data_, column(first)};
    part.features_ = count;
    return part;
  }

  [[nodiscard]] Table select(std::span<const Index> rows) const {
    return {std::ssize(rows), features_, [&](Eigen::Map<Eigen::MatrixXd> copy) {
              for (Index j = 0; j < features_; ++j) {
                const double* from = column(j);
                double* to = copy.data() + j * copy.rows();
                for (const Index i : rows) *to++ = from[i];
              }
            }};
  }

 private:
  std::shared_ptr<const double> data_;
  Index rows_ = 0;
  Index features_ = 0;
  Index stride_ = 0;
};

}  // namespace quadnet
