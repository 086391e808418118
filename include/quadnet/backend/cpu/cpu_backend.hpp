// The backend for a dense table in host memory. `Backend` documents each operation.
#pragma once

#include <cmath>
#include <span>
#include <type_traits>
#include <vector>

#include "quadnet/backend/concept.hpp"
#include "quadnet/backend/cpu/cross_product.hpp"
#include "quadnet/backend/cpu/host_rows.hpp"
#include "quadnet/backend/cpu/listed.hpp"
#include "quadnet/backend/cpu/row_descent.hpp"
#include "quadnet/backend/cpu/summary.hpp"
#include "quadnet/backend/cpu/thin_product.hpp"
#include "quadnet/backend/cpu/tiled_pairs.hpp"

namespace quadnet {

/// T is the precision of the search. Results are certified in double either way.
template <std::floating_point T = float>
class CpuBackend : public detail::HostRows {
 public:
  using Scalar = T;

  /// `threads` = 0 takes OpenMP's default. A set wider than the machine's is narrowed.
  explicit CpuBackend(Table table, int threads = 0, InstructionSet set = default_instruction_set())
      : HostRows({std::min(set, default_instruction_set()), detail::thread_count(threads)}),
        table_(std::move(table)) {}

  [[nodiscard]] const Table& table() const { return table_; }

  [[nodiscard]] CpuBackend select(std::span<const Index> rows, int threads) const {
    return CpuBackend(table_.select(rows), threads, machine().set);
  }

  [[nodiscard]] Costs costs() const {
    constexpr double width = sizeof(T) / 4.0;
    const double listed = 0.032 + 10 / detail::real(table_.rows() + 100);
    return {.dense = 0.015 * width, .listed = listed * width, .gram = 0.08 * width, .latency = 300};
  }

  /// A lane of the narrowest vector adds up a quarter of a block's floats. Doubles add up it all.
  [[nodiscard]] double rounding(Precision precision) const {
    const Index lanes = machine().set == InstructionSet::baseline ? 4 : 8;
    const Index block = std::min(table_.rows(), detail::max_block_rows);
    return in_floats(precision) ? detail::real(detail::ceil_div(block, lanes) + 12) * 0x1p-24
                                : detail::real(block + table_.rows() / 256 + 32) * 0x1p-53;
  }

  [[nodiscard]] std::vector<FeatureSummary> summarize(const Vector& weights) const {
    return detail::summarize(table_, weights, machine());
  }

  void standardize(std::vector<Standardizer> features) {
    const bool floats = in_floats(Precision::search);
    require_memory((floats ? 12 : 8) * detail::real(table_.rows()) * detail::real(features.size()),
                   "the table and its standardized copy");
    columns_ = detail::StandardColumns(table_, std::move(features), floats, machine());
  }

  void sweep(Precision precision, const Vector& v, const Panel& panel, Sums& out) const;
  [[nodiscard]] Eigen::VectorXd sums(Precision precision, const Vector& v,
                                     std::span<const Pair> pairs) const;
  [[nodiscard]] Moments moments(const Vector& v, std::span<const Column> columns) const;
  void forward(Precision precision, std::span<const Pair> pairs, const Eigen::VectorXd& values,
               Vector& out) const;
  void gram_rows(Precision precision, const Vector& v, std::span<const Column> columns, Index first,
                 Sums& out) const;
  [[nodiscard]] Gram make_gram(Precision precision) const {
    return {in_floats(precision), machine()};
  }
  void descend(Precision precision, const Vector& v, std::span<const Column> columns,
               const Epoch& epoch, const Eigen::VectorXd& start_gradient, Vector& change) const;

 private:
  static constexpr double dense_share = 0.4;

  static bool in_floats(Precision precision) {
    return std::is_same_v<T, float> && precision == Precision::search;
  }

  [[nodiscard]] bool refined() const {
    return detail::has_refined_kernels(machine().set != InstructionSet::baseline);
  }

  template <class Kernel>
  static auto in(Precision precision, const Kernel& kernel) {
    return precision == Precision::search ? kernel(T{}) : kernel(double{});
  }

  void cross(Precision precision, const Vector& v, std::span<const Column> left,
             std::span<const Column> right, detail::Band band, Sums& out) const {
    in(precision, [&]<class S>(S) {
      detail::CrossProduct<S>(columns_, v, left, right, band).compute(machine(), out);
    });
  }

  static void undo_common_rounding(const Vector& v, std::span<const Column> columns, Sums& rows);

  Table table_;
  detail::StandardColumns columns_;
};

template <std::floating_point T>
void CpuBackend<T>::sweep(Precision precision, const Vector& v, const Panel& panel,
                          Sums& out) const {
  if (panel.rows() == 1 && !panel.square_rows && !panel.square_columns) {
    std::vector<Pair> pairs;  // a matrix-vector product, which tiles would only slow down
    pairs.reserve(panel.columns());
    for (Index k = panel.first_column; k < panel.end_column; ++k) {
      pairs.push_back({static_cast<std::int32_t>(panel.first_row), static_cast<std::int32_t>(k)});
    }
    out.resize(1, panel.columns());
    std::copy_n(sums(precision, v, pairs).data(), out.size(), out.data());
    return;
  }
  cross(precision, v, detail::row_columns(panel), detail::column_columns(panel),
        {.lowest = panel.first_row - panel.first_column}, out);
}

template <std::floating_point T>
Eigen::VectorXd CpuBackend<T>::sums(Precision precision, const Vector& v,
                                    std::span<const Pair> pairs) const {
  if (detail::fills_its_panel(pairs, dense_share)) return detail::swept(*this, precision, v, pairs);
  return in(precision, [&]<class S>(S) {
    return refined() && detail::TiledPairs::suits(columns_, pairs)
               ? detail::TiledPairs(columns_, pairs, machine()).sums<S>(v)
               : detail::listed_sums<S>(columns_, v, pairs, machine());
  });
}

template <std::floating_point T>
Moments CpuBackend<T>::moments(const Vector& v, std::span<const Column> columns) const {
  std::vector<Pair> plain;
  for (const Column& z : columns) {
    if (z.shift_j == 0 && z.shift_k == 0 && z.center == 0 && z.scale == 1) plain.push_back(z.pair);
  }
  if (plain.size() < columns.size() || !detail::fills_its_panel(plain, dense_share)) {
    return detail::listed_moments(columns_, v, columns, machine());
  }
  Moments moments(2, plain.size());
  for (const int power : {0, 1}) {
    const Eigen::VectorXd sums = detail::swept(*this, Precision::exact, v, plain, power == 1);
    for (Index t = 0; t < sums.size(); ++t) moments(power, t) = sums[t];
  }
  return moments;
}

template <std::floating_point T>
void CpuBackend<T>::forward(Precision precision, std::span<const Pair> pairs,
                            const Eigen::VectorXd& values, Vector& out) const {
  in(precision, [&]<class S>(S) {
    if (refined() && detail::TiledPairs::suits(columns_, pairs)) {
      detail::TiledPairs(columns_, pairs, machine()).forward<S>(values.data(), out);
    } else {
      detail::listed_forward<S>(columns_, pairs, values.data(), machine(), out);
    }
  });
}

template <std::floating_point T>
void CpuBackend<T>::gram_rows(Precision precision, const Vector& v, std::span<const Column> columns,
                              Index first, Sums& out) const {
  const std::span<const Column> added = columns.subspan(first);
  if (refined() && in_floats(precision) && detail::ThinProduct::suits(columns_, added, columns)) {
    detail::ThinProduct(columns_, added, columns).compute(v, machine(), out);
  } else {
    cross(precision, v, added, columns, {.highest = first}, out);
  }
  if (in_floats(precision) && table_.rows() > 50 * out.cols())
    undo_common_rounding(v, columns, out);
}

/// Over many rows a Gram matrix's rounding errors average out, but for those that all rows share:
/// of the columns' scales, and of equal weights.
template <std::floating_point T>
void CpuBackend<T>::undo_common_rounding(const Vector& v, std::span<const Column> columns,
                                         Sums& rows) {
  const auto lost = [](double x) {
    const double narrow = static_cast<float>(x);
    return std::isnormal(static_cast<float>(x)) ? x / narrow : 1;
  };
  double weights = 0;
  for (Index i = 0; i < 50; ++i) weights += lost(v[i * (v.size() / 50)]) / 50;
  const Index first = rows.cols() - rows.rows();
  for (Index k = 0; k < rows.cols(); ++k) {
    const double factor = weights * lost(columns[k].scale);
    for (Index i = std::max(k, first); i < rows.cols(); ++i)
      rows(i - first, k) *= factor * lost(columns[i].scale);
  }
}

template <std::floating_point T>
void CpuBackend<T>::descend(Precision precision, const Vector& v, std::span<const Column> columns,
                            const Epoch& epoch, const Eigen::VectorXd& start_gradient,
                            Vector& change) const {
  in(precision, [&]<class S>(S) {
    detail::descend_on_rows<S>(columns_, v, columns, epoch, start_gradient, machine().set, change);
  });
}

}  // namespace quadnet
