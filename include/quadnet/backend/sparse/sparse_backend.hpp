// The backend for a sparse table in host memory, all in double. `Backend` documents each operation.
#pragma once

#include <span>
#include <vector>

#include "quadnet/backend/concept.hpp"
#include "quadnet/backend/cpu/host_rows.hpp"
#include "quadnet/backend/panels.hpp"
#include "quadnet/backend/sparse/shifted_features.hpp"
#include "quadnet/backend/statistics.hpp"

namespace quadnet {

class SparseBackend : public detail::HostRows {
 public:
  using Scalar = double;

  explicit SparseBackend(SparseTable table, int threads = 0)
      : HostRows({default_instruction_set(), detail::thread_count(threads)}),
        table_(std::move(table)) {}

  [[nodiscard]] const SparseTable& table() const { return table_; }
  [[nodiscard]] SparseBackend select(std::span<const Index> rows, int threads) const {
    return SparseBackend(table_.select(rows), threads);
  }

  [[nodiscard]] Costs costs() const {
    const double rows = detail::real(table_.rows() + 1);
    const double density =
        detail::real(table_.matrix().nonZeros()) / rows / detail::real(table_.features() + 1);
    return {.dense = 4 * density * density + 3 / rows,
            .listed = (2 * density + 0.1) * density + 3 / rows,
            .gram = 0.035,  // greedy descent does an epoch's work with a fifth of its reads
            .latency = 300 + rows};
  }

  /// A column's two parts may each be a few times larger than their sum.
  [[nodiscard]] double rounding(Precision /*precision*/) const {
    return 32 * detail::real(table_.rows() + 32) * 0x1p-53;
  }

  [[nodiscard]] std::vector<FeatureSummary> summarize(const Vector& weights) const {
    const double total = weights.sum();
    std::vector<FeatureSummary> summaries(table_.features());
    for (Index j = 0; j < table_.features() && table_.rows() > 0; ++j) {
      const auto extent = over_rows(j, weights, total, detail::Extent::of);
      const auto spread = over_rows(j, weights, total, [&](double x, double w) {
        return detail::Spread::of(x, w, extent, total);
      });
      summaries[j] = detail::summary_of(extent, spread, total);
    }
    return summaries;
  }

  void standardize(const std::vector<Standardizer>& features) { u_ = {table_, features}; }

  void sweep(Precision /*precision*/, const Vector& v, const Panel& panel, Sums& out) const {
    if (!panel.square_rows && !panel.square_columns) return u_.sweep(v, panel, threads(), out);
    u_.cross(v, detail::row_columns(panel), detail::column_columns(panel), out);
  }
  void gram_rows(Precision /*precision*/, const Vector& v, std::span<const Column> columns,
                 Index first, Sums& out) const {
    u_.cross(v, columns.subspan(first), columns, out);
  }
  [[nodiscard]] Gram make_gram(Precision /*precision*/) const { return {false, machine()}; }

  [[nodiscard]] Eigen::VectorXd sums(Precision /*precision*/, const Vector& v,
                                     std::span<const Pair> pairs) const {
    return u_.sums(v, pairs);
  }

  [[nodiscard]] Moments moments(const Vector& v, std::span<const Column> columns) const {
    const double total = v.sum();
    Moments result(2, columns.size());
    for (Index t = 0; t < result.cols(); ++t) {
      double first = 0;
      double second = 0;
      const double c = u_.columns().expand(columns[t], [&](Index row, double value) {
        first += v[row] * value;
        second += v[row] * value * value;
      });
      result.col(t) << first + c * total, second + c * (2 * first + c * total);
    }
    return result;
  }

  void forward(Precision /*precision*/, std::span<const Pair> pairs, const Eigen::VectorXd& values,
               Vector& out) const {
    u_.forward(pairs, values, out);
  }

 private:
  /// The sum of part(x, w) over a feature's rows, with its zeros as one row.
  template <class Part>
  std::invoke_result_t<Part, double, double> over_rows(Index j, const Vector& weights, double total,
                                                       const Part& part) const {
    std::invoke_result_t<Part, double, double> sum;
    Index zeros = table_.rows();
    for (SparseTable::Matrix::InnerIterator x(table_.matrix(), j); x; ++x, --zeros) {
      sum = sum + part(x.value(), weights[x.row()]);
      total -= weights[x.row()];
    }
    return zeros > 0 ? sum + part(0, std::max(total, 0.0)) : sum;
  }

  SparseTable table_;
  detail::ShiftedFeatures u_;
};

}  // namespace quadnet
