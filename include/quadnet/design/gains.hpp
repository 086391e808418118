// Upper bounds that let a low-precision sweep rule terms out, without their exact moments.
//
// A term stays at zero while |S| / (s * penalty factor) <= l1, where S is the sum of its column
// times the weighted residual. Its *gain* is an upper bound on the factor of |S|, 0 for no term.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "quadnet/backend/buffer.hpp"
#include "quadnet/backend/parallel.hpp"
#include "quadnet/design/design.hpp"
#include "quadnet/model/memory.hpp"

namespace quadnet::detail {

template <Backend B>
class Gains {
 public:
  using Scalar = typename B::Scalar;
  using Array = Buffer<Scalar>;

  /// Up to this many terms, a few numbers are kept for each. Beyond it, nothing is,
  /// and each sweep computes the gains again.
  static constexpr Index max_stored = 20'000'000;

  explicit Gains(const Design<B>& design, Index most_stored = max_stored)
      : design_(design), panels_(design.layout().panels()) {
    const TermLayout& layout = design.layout();
    const FeatureScales& scales = design.scales();
    for (Array& reach : reach_) {
      reach.hold(layout.positions());
      std::fill_n(reach.data(), reach.size(), 0);
    }
    std::vector<Column> squares;
    double widest = 0;
    for (std::int32_t k = 1; k < layout.positions(); ++k) {
      const double mean = scales.column({0, k}).center;
      reach_[0][k] = static_cast<Scalar>(1 + std::abs(mean));
      widest_reach_[0] = std::max<double>(widest_reach_[0], reach_[0][k]);
      units_[0] = std::max(units_[0], main_gain(k));
      if (layout.rows() == 1 || k >= layout.row_end(1)) continue;
      squares.push_back({.pair = {k, k}});
      if (scales.at(k).varies) widest = std::max(widest, scales.at(k).deviation);
    }
    reach_[0][0] = 1;
    units_[1] = design.settings().scaling == Scaling::none ? widest * widest : 1;
    const Moments fourth = design.moments(squares);
    for (Index k = 1; k <= fourth.cols(); ++k) {
      const double norm = std::sqrt(std::sqrt(fourth(1, k - 1)));
      reach_[1][k] = static_cast<Scalar>(norm + std::abs(scales.at(k).shift));
      widest_reach_[1] = std::max(widest_reach_[1], real(reach_[1][k]) * reach_[1][k]);
    }
    // Every process must choose alike, whatever its own memory.
    const bool tight = 40 * real(layout.size()) > memory_limit() / 2;
    if (layout.size() > std::max(most_stored, layout.positions()) ||
        total(design.backend().communicator(), tight ? 1 : 0) > 0) {
      return;
    }
    stored_ = Buffer<Scalar>(layout.size());
    for (const Panel& panel : panels_) {
      compute(panel, stored_.data() + layout.offset(panel.first_row));
    }
    if (widest_reach_[1] > 100) find_widest_product();
  }

  [[nodiscard]] const std::vector<Panel>& panels() const { return panels_; }
  [[nodiscard]] bool stored() const { return stored_.size() > 0; }

  /// Gains are kept as multiples of this, so that they fit a float in any units.
  [[nodiscard]] double unit(bool products) const { return units_[products ? 1 : 0]; }

  /// reach[j] reach[k] bounds the root mean square of term (j, k), even with each part of its
  /// column taken by magnitude (Cauchy-Schwarz). Main effects and products have one array each.
  [[nodiscard]] const Array& reach(bool products) const { return reach_[products ? 1 : 0]; }
  /// The largest reach[j] reach[k].
  [[nodiscard]] double widest_reach(bool products) const { return widest_reach_[products ? 1 : 0]; }
  /// At least every reach[j] reach[k] gain. A feature far from 0 has a wide reach in raw products,
  /// but its terms have small gains.
  [[nodiscard]] double widest_share(bool products) const {
    return products ? widest_product_ : infinity;
  }

  /// The gains of a panel's terms in their flat order. They may be put in `scratch`.
  [[nodiscard]] const Scalar* of(const Panel& panel, Array& scratch) const {
    const Index first = design_.layout().offset(panel.first_row);
    if (stored()) return stored_.data() + first;
    scratch.hold(design_.layout().offset(panel.end_row) - first);
    compute(panel, scratch.data());
    return scratch.data();
  }

 private:
  void find_widest_product() {
    const TermLayout& layout = design_.layout();
    widest_product_ = 0;
    for (Index j = 1, t = layout.offset(1); j < layout.rows(); ++j) {
      for (Index k = layout.row_begin(j); k < layout.row_end(j); ++k, ++t)
        widest_product_ = std::max(widest_product_, real(reach_[1][j]) * reach_[1][k] * stored_[t]);
    }
  }

  [[nodiscard]] double main_gain(std::int32_t k) const {
    const FeatureScales& scales = design_.scales();
    const double factor = scales.at(k).penalty_factor;
    if (!scales.allowed({0, k}) || factor == 0) return 0;
    return 1 / (scales.penalty_scale({0, k}, scales.main_square(k)) * factor);
  }

  static Scalar narrowed(double gain, double unit) {
    return gain > 0 ? static_cast<Scalar>(std::max(gain / unit, 1e-30)) : 0;
  }

  /// Means of u_j u_k, u_j^2 u_k^2 and, for raw products, of u_j^2 u_k and u_j u_k^2.
  [[nodiscard]] std::array<Sums, 4> powers(Panel panel) const {
    constexpr std::array<std::array<bool, 2>, 4> squared{
        {{false, false}, {true, true}, {true, false}, {false, true}}};
    std::array<Sums, 4> sums;
    for (int m = 0; m < (design_.settings().products == Products::raw ? 4 : 2); ++m) {
      panel.square_rows = squared[m][0];
      panel.square_columns = squared[m][1];
      design_.backend().sweep(Precision::search, design_.response().weights, panel, sums[m]);
    }
    return sums;
  }

  /// A lower bound on the mean square of a product's column, from moments with rounding errors.
  [[nodiscard]] double least_square(Pair pair, std::span<const Sums> moments, Index row,
                                    Index column, double rounding) const {
    const double a = design_.scales().at(pair.j).shift;
    const double b = design_.scales().at(pair.k).shift;
    const double mean = moments[0](row, column);
    double square = moments[1](row, column);
    double error = 3 * (square + a * a + b * b);
    if (design_.settings().products == Products::raw) {
      square += a * a + b * b +
                2 * (a * b * mean + b * moments[2](row, column) + a * moments[3](row, column));
    }
    if (design_.settings().intercept) {
      square -= mean * mean;
    } else {
      square += a * b * (a * b + 2 * mean);
    }
    const double bound = square - 2 * rounding * error;
    return bound > 0 && bound < infinity ? bound : 0;
  }

  void compute(const Panel& panel, Scalar* gains) const {
    const TermLayout& layout = design_.layout();
    const FeatureScales& scales = design_.scales();
    const bool with_moments = panel.end_row > 1 && design_.settings().scaling != Scaling::none;
    std::span<const Sums> sums = design_.kept_moments();
    std::array<Sums, 4> swept;
    if (with_moments && sums[0].size() == 0) sums = swept = powers(panel);
    const double rounding = design_.backend().rounding(Precision::search);
    const int threads = panel.rows() * panel.columns() > 10'000 ? design_.backend().threads() : 1;
    parallel_for(panel.rows(), threads, [&](Index row) {
      const auto j = static_cast<std::int32_t>(panel.first_row + row);
      const Index first = layout.row_begin(j);
      Scalar* out = gains + layout.offset(j) - layout.offset(panel.first_row);
      for (auto k = static_cast<std::int32_t>(first); k < layout.row_end(j); ++k) {
        double gain = j == 0 ? main_gain(k) : 0;
        if (j > 0 && scales.allowed({j, k})) {
          const double square =
              with_moments ? least_square({j, k}, sums, row, k - panel.first_column, rounding) : 0;
          gain = 1 / scales.penalty_scale({j, k}, square);
        }
        out[k - first] = narrowed(gain, unit(j > 0));
      }
    });
  }

  const Design<B>& design_;
  std::vector<Panel> panels_;
  std::array<double, 2> units_{};
  std::array<Array, 2> reach_;
  std::array<double, 2> widest_reach_{1, 1};
  double widest_product_ = infinity;
  Buffer<Scalar> stored_;
};

}  // namespace quadnet::detail
