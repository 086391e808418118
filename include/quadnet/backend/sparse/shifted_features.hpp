// The standardized features as u_j = s_j + c_j, a sparse vector plus a constant, by column and by
// row. A product is then
//   u_j u_k = s_j s_k + c_k s_j + c_j s_k + c_j c_k,
// of which only the first part, by far the sparsest, is its own. The rest is done once a feature.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "quadnet/backend/panels.hpp"
#include "quadnet/backend/parallel.hpp"
#include "quadnet/backend/sparse/shifted_columns.hpp"

namespace quadnet::detail {

class ShiftedFeatures {
 public:
  ShiftedFeatures() = default;
  ShiftedFeatures(const SparseTable& table, std::span<const Standardizer> features)
      : u_(table, features), by_row_(u_.transposed(table.rows())), rows_(table.rows()) {
    double count = real(u_.size()) * real(u_.size() + 1) / 2;
    for (Index row = 0; row < rows_; ++row)
      count += std::pow(real(by_row_.entries(row).size()), 2) / 2;
    if (count <= std::min(12 * real(u_.non_zeros()), most_stored)) store_products();
  }

  [[nodiscard]] const ShiftedColumns& columns() const { return u_; }

  /// A panel of plain pairs. The work follows the pairs of non-zeros that share a row.
  void sweep(const Eigen::VectorXd& v, const Panel& panel, int threads, Sums& out) const {
    const Eigen::ArrayXd sums = u_.sparse_sums(v);
    const Eigen::ArrayXd whole = sums + v.sum() * u_.constants();
    out.resize(panel.rows(), panel.columns());
    const Split slices =
        Split::into(out.rows(), task_count(real(out.size() + 10 * u_.non_zeros()), 16));
    parallel_for(slices.count, threads, [&](Index slice) {
      for (Index i = slices.begin(slice); i < slices.end(slice); ++i) {
        const Index j = panel.first_row + i;
        const Index first = std::clamp(j, panel.first_column, panel.end_column);
        const Index count = panel.end_column - first;
        out.row(i).tail(count) = u_.constant(j) * whole.segment(first, count) +
                                 sums[j] * u_.constants().segment(first, count);
        double* to = &out(i, 0);
        for_each_in_row(j, first, panel.end_column, [&](Index k, Index row, double value) {
          to[k - panel.first_column] += v[row] * value;
        });
      }
    });
  }

  [[nodiscard]] Eigen::VectorXd sums(const Eigen::VectorXd& v, std::span<const Pair> pairs) const {
    std::vector<double> sparse(u_.size());
    for (const Index j : features_of(pairs, u_.size())) {
      sparse[j] = u_.sparse_sum(j, v);
    }
    const double total = v.sum();
    Eigen::VectorXd result(pairs.size());
    std::ranges::transform(pairs, result.data(), [&](Pair p) {
      return u_.constant(p.j) * (sparse[p.k] + u_.constant(p.k) * total) +
             u_.constant(p.k) * sparse[p.j];
    });
    for_each_product(pairs, [&](Index t, Index row, double value) { result[t] += v[row] * value; });
    return result;
  }

  void forward(std::span<const Pair> pairs, const Eigen::VectorXd& values,
               Eigen::VectorXd& out) const {
    std::vector<double> linear(u_.size());
    double constant = 0;
    for (Index t = 0; t < values.size(); ++t) {
      const auto [j, k] = pairs[t];
      linear[j] += values[t] * u_.constant(k);
      linear[k] += values[t] * u_.constant(j);
      constant += values[t] * u_.constant(j) * u_.constant(k);
    }
    out.setConstant(rows_, constant);
    for (const Index j : features_of(pairs, u_.size())) {
      for (const auto& [row, value] : u_.entries(j)) out[row] += linear[j] * value;
    }
    for_each_product(pairs,
                     [&](Index t, Index row, double value) { out[row] += values[t] * value; });
  }

  /// out = L' diag(v) R. Only the left columns, which should be the fewer, are expanded.
  void cross(const Eigen::VectorXd& v, std::span<const Column> left, std::span<const Column> right,
             Sums& out) const {
    const ShiftedColumns expanded(u_, left);
    const ShiftedColumns left_by_row = expanded.transposed(rows_);
    const Index count = expanded.size();
    // A sparse vector's sums with the left columns' sparse parts, and last of all with 1.
    const auto add = [&](double* sums, Index row, double value) {
      const double weighted = v[row] * value;
      for (const auto& [l, other] : left_by_row.entries(row)) sums[l] += weighted * other;
      sums[count] += weighted;
    };

    std::vector<Index> order(right.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index t) { return right[t].pair; });
    std::vector<Pair> pairs(right.size());
    std::ranges::transform(order, pairs.begin(), [&](Index t) { return right[t].pair; });
    Eigen::ArrayXXd products = Eigen::ArrayXXd::Zero(count + 1, std::ssize(right));
    for_each_product(
        pairs, [&](Index t, Index row, double value) { add(&products(0, order[t]), row, value); });

    const std::vector<std::int32_t> used = features_of(pairs, u_.size());
    Eigen::ArrayXXd features = Eigen::ArrayXXd::Zero(count + 1, std::ssize(used));
    for (Index slot = 0; slot < features.cols(); ++slot) {
      for (const auto& [row, value] : u_.entries(used[slot])) add(&features(0, slot), row, value);
    }
    const auto feature = [&](Index j) {
      return features.col(std::ranges::lower_bound(used, j) - used.begin());
    };

    const Eigen::ArrayXd whole = expanded.sparse_sums(v) + v.sum() * expanded.constants();
    out.resize(count, std::ssize(right));
    for (Index t = 0; t < out.cols(); ++t) {
      const Column& z = right[t];
      const ShiftedColumns::Parts parts = u_.parts(z);
      auto sums = products.col(t);
      sums += parts.of_j * feature(z.pair.j) + parts.of_k * feature(z.pair.k);
      out.col(t) = z.scale *
                   (sums.head(count) + sums[count] * expanded.constants() + parts.constant * whole);
    }
  }

 private:
  /// About 100 MB.
  static constexpr double most_stored = 4e6;

  struct Product {
    Index k, row;
    double value;
  };

  /// The place of (j, k) in the upper triangle, row by row.
  [[nodiscard]] Index flat(Index j, Index k) const { return j * (2 * u_.size() - j - 1) / 2 + k; }

  /// Calls visit(k, row, s_j s_k) for the non-zeros with k in [first, end), where first >= j.
  template <class Visit>
  void for_each_in_row(Index j, Index first, Index end, const Visit& visit) const {
    if (first >= end) return;
    if (!starts_.empty()) {
      for (Index e = starts_[flat(j, first)], last = starts_[flat(j, end)]; e < last; ++e) {
        visit(products_[e].k, products_[e].row, products_[e].value);
      }
      return;
    }
    for (const auto& [row, s_j] : u_.entries(j)) {
      for (const auto& [k, s_k] : by_row_.entries(row)) {
        if (k >= first && k < end) visit(k, row, s_j * s_k);
      }
    }
  }

  void store_products() {
    std::vector<Index> starts(flat(u_.size() - 1, u_.size()) + 2);
    for (Index j = 0; j < u_.size(); ++j) {
      for_each_in_row(j, j, u_.size(), [&](Index k, Index, double) { ++starts[flat(j, k) + 2]; });
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    products_.resize(starts.back());
    for (Index j = 0; j < u_.size(); ++j) {
      for_each_in_row(j, j, u_.size(), [&](Index k, Index row, double value) {
        products_[starts[flat(j, k) + 1]++] = {k, row, value};
      });
    }
    starts_ = std::move(starts);
  }

  /// Calls visit(t, row, s_j s_k) for the non-zeros of each pair t. Unless they are stored, a run
  /// of pairs that share j goes through j's rows or through its partners' columns, whichever is
  /// shorter.
  template <class Visit>
  void for_each_product(std::span<const Pair> pairs, const Visit& visit) const {
    if (!starts_.empty()) {
      for (Index t = 0; t < std::ssize(pairs); ++t) {
        const auto [j, k] = pairs[t];
        for_each_in_row(j, k, k + 1, [&](Index, Index row, double value) { visit(t, row, value); });
      }
      return;
    }
    std::vector<Index> term_of(u_.size(), -1);
    std::vector<double> spread;
    for (Index first = 0, end = 0; first < std::ssize(pairs); first = end) {
      end = end_of_run(pairs, first, std::ssize(pairs));
      const auto own = u_.entries(pairs[first].j);
      Index partners = 0;
      for (Index t = first; t < end; ++t) partners += std::ssize(u_.entries(pairs[t].k));
      if (std::ssize(own) * (u_.non_zeros() / (rows_ + 1) + 8) < partners) {
        for (Index t = first; t < end; ++t) term_of[pairs[t].k] = t;
        for_each_in_row(pairs[first].j, pairs[first].k, pairs[end - 1].k + 1,
                        [&](Index k, Index row, double value) {
                          if (term_of[k] >= first) visit(term_of[k], row, value);
                        });
        continue;
      }
      spread.resize(rows_);
      for (const auto& [row, s_j] : own) spread[row] = s_j;
      for (Index t = first; t < end; ++t) {
        for (const auto& [row, s_k] : u_.entries(pairs[t].k)) {
          if (spread[row] != 0) visit(t, row, spread[row] * s_k);
        }
      }
      for (const auto& entry : own) spread[entry.index] = 0;
    }
  }

  ShiftedColumns u_;
  ShiftedColumns by_row_;
  Index rows_ = 0;
  /// The non-zeros of every s_j s_k and where each pair's begin, if they are few.
  std::vector<Product> products_;
  std::vector<Index> starts_;
};

}  // namespace quadnet::detail
