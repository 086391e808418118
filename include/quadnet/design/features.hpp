// What the settings and the features' statistics say about each term, before any row is visited.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "quadnet/design/layout.hpp"
#include "quadnet/design/response.hpp"
#include "quadnet/model/model.hpp"

namespace quadnet::detail {

/// A product whose variance, in standardized features, is below this is not a term.
inline constexpr double least_variance = 1e-12;

/// A term as the solvers see it: a column of mean square 1, with coefficient beta.
struct Term {
  Column column;
  /// The penalized coefficient b of docs/model.md is beta times this.
  double penalty_scale = 1;
  double penalty_factor = 1;
  /// The user's coefficient c is beta times this.
  double unit = 1;
  /// What each unit of beta takes from the user's intercept.
  double level = 0;
  /// How much the column magnifies rounding errors in the features.
  double noise = 1;
  Bounds bounds;

  [[nodiscard]] bool is_product() const { return column.pair.j > 0; }
  [[nodiscard]] bool is_intercept() const { return column.pair.k == 0; }
};

class FeatureScales {
 public:
  /// One position of the layout: x = deviation * (u + distance).
  struct Feature {
    double deviation = 1;
    double distance = 0;
    /// What is added to u before it is multiplied: `distance` for raw products, or else 0.
    double shift = 0;
    /// The mean of u.
    double remainder = 0;
    double penalty_factor = 1;
    Bounds bounds{};
    Index group = -1;
    bool varies = false;
    bool two_valued = false;
  };

  FeatureScales(const Settings& settings, const std::vector<FeatureSummary>& summaries,
                bool has_offset)
      : settings_(settings), layout_(settings, std::ssize(summaries)), at_(layout_.positions()) {
    const bool raw = settings.products == Products::raw;
    auto shared = std::make_shared<Schema>(
        Schema{settings, zeros(std::ssize(summaries)), zeros(std::ssize(summaries)), has_offset});
    shared->settings.weights = shared->settings.offset = Eigen::VectorXd();
    for (Index position = 1; position < layout_.positions(); ++position) {
      const Index j = layout_.feature_at(position);
      const FeatureSummary& summary = summaries[j];
      Feature& f = at_[position];
      f.varies = summary.min < summary.max;
      f.two_valued = !summary.interior;
      if (f.varies &&
          !(summary.deviation >= 1 / largest_scale && summary.deviation <= largest_scale)) {
        require_scale(summary.deviation == 0 ? infinity : summary.deviation, shared->name(j));
      }
      f.deviation = f.varies ? summary.deviation : summary.mean != 0 ? std::abs(summary.mean) : 1;
      f.distance = summary.mean / f.deviation;
      f.shift = raw && f.varies ? f.distance : 0;
      f.remainder = summary.remainder / f.deviation;
      if (!settings.penalty_factors.empty()) f.penalty_factor = settings.penalty_factors[j];
      largest_factor_ = std::max(largest_factor_, f.penalty_factor);
      if (!settings.main_bounds.empty()) f.bounds = settings.main_bounds[j];
      f.group = settings.feature_groups.empty() ? j : settings.feature_groups[j];
      shared->deviations[j] = summary.deviation;
      if (!raw) shared->centers[j] = summary.mean;
      standardizers_.push_back({j, summary.mean, f.varies ? 1 / f.deviation : 0});
    }
    schema_ = std::move(shared);
  }

  [[nodiscard]] const TermLayout& layout() const { return layout_; }
  [[nodiscard]] const Feature& at(Index position) const { return at_[position]; }
  [[nodiscard]] const std::shared_ptr<const Schema>& schema() const { return schema_; }
  [[nodiscard]] const std::vector<Standardizer>& standardizers() const { return standardizers_; }

  [[nodiscard]] double largest_penalty_factor() const { return largest_factor_; }

  /// False for the constant and for what is no term by rule. A product may yet prove flat.
  [[nodiscard]] bool allowed(Pair pair) const {
    const Feature& a = at_[pair.j];
    const Feature& b = at_[pair.k];
    if (pair.j == 0) return b.varies || (!settings_.intercept && b.distance != 0);
    if (pair.j != pair.k) return a.varies && b.varies && a.group != b.group;
    return !a.two_valued && settings_.interactions == Interactions::all;
  }

  [[nodiscard]] Bounds bounds(Pair pair) const {
    return pair.j == 0 ? at_[pair.k].bounds : settings_.product_bounds;
  }

  /// The term in units of its features' deviations, less `level` if there is an intercept.
  [[nodiscard]] Column column(Pair pair) const {
    if (pair.j == 0) return {pair, 0, 0, settings_.intercept ? 0 : -level(pair)};
    return {pair, at_[pair.j].shift, at_[pair.k].shift, settings_.intercept ? 0 : -level(pair)};
  }

  /// The mean square of a main effect's column, which needs no pass over the rows.
  [[nodiscard]] double main_square(Index k) const {
    const double mean = settings_.intercept ? 0 : at_[k].distance + at_[k].remainder;
    return (at_[k].varies ? 1 : 0) + mean * mean;
  }

  /// The scale s on which a term of this mean square is penalized, in the same units.
  [[nodiscard]] double penalty_scale(Pair pair, double square) const {
    if (settings_.scaling == Scaling::none)
      return 1 / (at_[pair.j].deviation * at_[pair.k].deviation);
    const bool floored = settings_.scaling == Scaling::bounded && pair.j > 0;
    return std::sqrt(std::max(square, floored ? 1 : least_variance));
  }

  /// Completes a centered column of the given mean square. `y_scale` is `Response::scale`.
  [[nodiscard]] Term term(Column column, double square, double y_scale) const {
    const Pair pair = column.pair;
    const double norm = std::sqrt(square);
    column.scale = 1 / norm;
    const double shifts = std::abs(column.shift_j) + std::abs(column.shift_k);
    return {.column = column,
            .penalty_scale = penalty_scale(pair, square) / norm,
            .penalty_factor = pair.j == 0 ? at_[pair.k].penalty_factor : 1,
            .unit = y_scale / (norm * at_[pair.j].deviation * at_[pair.k].deviation),
            .level = y_scale * (column.center + level(pair)) / norm,
            .noise = 1 + 2 * (shifts + std::abs(column.center)) / norm,
            .bounds = bounds(pair)};
  }

 private:
  /// The term's value where its features are at their means.
  [[nodiscard]] double level(Pair pair) const {
    return pair.j == 0 ? at_[pair.k].distance : at_[pair.j].shift * at_[pair.k].shift;
  }

  const Settings& settings_;
  TermLayout layout_;
  std::vector<Feature> at_;
  std::vector<Standardizer> standardizers_;
  std::shared_ptr<const Schema> schema_;
  double largest_factor_ = 1;
};

}  // namespace quadnet::detail
