// Columns that are a sparse vector plus a constant. Centering then touches no zero, and the product
// of two such columns is one again.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "quadnet/backend/sparse/sparse_table.hpp"
#include "quadnet/backend/types.hpp"

namespace quadnet::detail {

class ShiftedColumns {
 public:
  struct Entry {
    Index index;
    double value;
  };

  ShiftedColumns() = default;

  /// The constant and the standardized features.
  ShiftedColumns(const SparseTable& table, std::span<const Standardizer> features) {
    entries_.reserve(table.matrix().nonZeros());
    finish(1);
    for (const auto& [feature, center, inverse_scale] : features) {
      if (std::abs(center * inverse_scale) > 2) {
        // Mostly non-zero and far from 0: a constant that large would cancel, so it is taken off.
        const Eigen::VectorXd x = table.matrix().col(feature);
        for (Index i = 0; i < x.size(); ++i)
          entries_.push_back({i, (x[i] - center) * inverse_scale});
        finish(0);
        continue;
      }
      for (SparseTable::Matrix::InnerIterator x(table.matrix(), feature); x; ++x) {
        entries_.push_back({x.row(), x.value() * inverse_scale});
      }
      finish(-center * inverse_scale);
    }
  }

  /// The columns of some terms of the features `u`.
  ShiftedColumns(const ShiftedColumns& u, std::span<const Column> columns) {
    for (const Column& z : columns) {
      finish(u.expand(z, [&](Index row, double value) { entries_.push_back({row, value}); }));
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(constants_); }
  [[nodiscard]] Index non_zeros() const { return std::ssize(entries_); }
  [[nodiscard]] Eigen::Map<const Eigen::ArrayXd> constants() const {
    return {constants_.data(), size()};
  }
  [[nodiscard]] double constant(Index j) const { return constants_[j]; }
  [[nodiscard]] std::span<const Entry> entries(Index j) const {
    return {entries_.begin() + starts_[j], entries_.begin() + starts_[j + 1]};
  }

  /// A term's column over its scale is s_j s_k + of_j s_j + of_k s_k + constant.
  struct Parts {
    double of_j, of_k, constant;
  };
  [[nodiscard]] Parts parts(const Column& z) const {
    const double c_j = constant(z.pair.j);
    const double c_k = constant(z.pair.k);
    return {c_k + z.shift_k, c_j + z.shift_j, c_j * (c_k + z.shift_k) + c_k * z.shift_j - z.center};
  }

  /// Calls visit(row, value) on the sparse part of a term's column, and returns its constant.
  template <class Visit>
  double expand(const Column& z, const Visit& visit) const {
    const Parts part = parts(z);
    std::span<const Entry> left = entries(z.pair.j);
    std::span<const Entry> right = entries(z.pair.k);
    const auto take = [](std::span<const Entry>& from, Index row) {
      if (from.empty() || from[0].index != row) return 0.0;
      return std::exchange(from, from.subspan(1))[0].value;
    };
    while (!left.empty() || !right.empty()) {
      const Index row = left.empty()    ? right[0].index
                        : right.empty() ? left[0].index
                                        : std::min(left[0].index, right[0].index);
      const double s_j = take(left, row);
      const double s_k = take(right, row);
      visit(row, z.scale * (s_j * (s_k + part.of_j) + s_k * part.of_k));
    }
    return z.scale * part.constant;
  }

  /// The sum of v times a column's sparse part.
  [[nodiscard]] double sparse_sum(Index j, const Eigen::VectorXd& v) const {
    double sum = 0;
    for (const auto& [row, value] : entries(j)) sum += v[row] * value;
    return sum;
  }

  [[nodiscard]] Eigen::ArrayXd sparse_sums(const Eigen::VectorXd& v) const {
    Eigen::ArrayXd sums(size());
    for (Index j = 0; j < size(); ++j) sums[j] = sparse_sum(j, v);
    return sums;
  }

  /// The sparse parts by row.
  [[nodiscard]] ShiftedColumns transposed(Index rows) const {
    ShiftedColumns result;
    result.entries_.resize(entries_.size());
    result.starts_.assign(rows + 2, 0);
    for (const Entry& entry : entries_) ++result.starts_[entry.index + 2];
    for (Index i = 1; i < rows + 2; ++i) result.starts_[i] += result.starts_[i - 1];
    for (Index j = 0; j < size(); ++j) {
      for (const auto& [row, value] : entries(j))
        result.entries_[result.starts_[row + 1]++] = {j, value};
    }
    return result;
  }

 private:
  void finish(double constant) {
    constants_.push_back(constant);
    starts_.push_back(std::ssize(entries_));
  }

  std::vector<Entry> entries_;
  std::vector<Index> starts_{0};
  std::vector<double> constants_;
};

}  // namespace quadnet::detail
