// The implicit design: a backend's standardized rows, and the exact description of any term.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "quadnet/design/column_products.hpp"
#include "quadnet/design/features.hpp"
#include "quadnet/design/response.hpp"

namespace quadnet::detail {

template <Backend B>
class Design {
 public:
  /// The arguments must outlive the design, and `summaries` be of the backend's rows.
  Design(B& backend, const Settings& settings, const Response<B>& response,
         const std::vector<FeatureSummary>& summaries)
      : backend_(backend),
        settings_(settings),
        response_(response),
        scales_(settings, summaries,
                total(backend.communicator(), real(settings.offset.size())) > 0) {
    backend.standardize(scales_.standardizers());
    if (!compact() || settings.products == Products::raw || settings.scaling == Scaling::none)
      return;
    Panel panel = layout().panels().front();
    backend.sweep(Precision::exact, response.weights, panel, moments_[0]);
    panel.square_rows = panel.square_columns = true;
    backend.sweep(Precision::exact, response.weights, panel, moments_[1]);
  }

  [[nodiscard]] const B& backend() const { return backend_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Response<B>& response() const { return response_; }
  [[nodiscard]] const FeatureScales& scales() const { return scales_; }
  [[nodiscard]] const TermLayout& layout() const { return scales_.layout(); }
  /// The rows that one process holds, on average: what its work is proportional to.
  [[nodiscard]] double rows() const { return rows_; }

  /// What l1 and a gradient are multiplied by on the way from the solvers' units to the user's.
  [[nodiscard]] double gradient_unit() const { return loss_unit() * response_.scale; }
  /// The same for l2.
  [[nodiscard]] double loss_unit() const {
    return settings_.loss_scale == LossScale::sum ? response_.total_weight : 1;
  }

  /// The estimated nanoseconds of a sweep.
  [[nodiscard]] double sweep_cost() const {
    const Costs costs = backend_.costs();
    return rows() * (layout().rows() > 1 ? costs.dense : costs.listed) * real(layout().size());
  }

  /// Whether rows so outnumber a working set of this size that fits on its Gram matrix are all but
  /// free, and the time goes on passes over the rows.
  [[nodiscard]] bool tall_for(Index terms) const {
    return response_.quadratic() && rows() > 50 * real(terms + 100);
  }

  /// Whether some feature of a tall table has few distinct values, or one that is common. Its
  /// rounding errors then repeat too, and do not average out over the rows.
  [[nodiscard]] bool repeats_values() const { return repeats_values_; }

  /// Whether the features are so few, and the rows so many, that a sweep in double costs no more
  /// than a few passes over short lists of terms, which wait for memory. Its sums are then kept.
  [[nodiscard]] bool compact() const {
    return layout().complete() && layout().positions() <= 48 && rows() > 5000;
  }

  /// The means of each u_j u_k and of its square, in double. Empty unless they are kept.
  [[nodiscard]] const std::array<Sums, 2>& kept_moments() const { return moments_; }

  /// Under the weights, of products that have not been centered or scaled.
  [[nodiscard]] Moments moments(std::span<const Column> products) const {
    if (moments_[0].size() == 0) return backend_.moments(response_.weights, products);
    Moments picked(2, std::ssize(products));
    for (Index t = 0; t < picked.cols(); ++t) {
      const auto [j, k] = products[t].pair;
      for (const int power : {0, 1}) picked(power, t) = moments_[power](j, k);
    }
    return picked;
  }

  /// Those of the pairs that are terms, with their moments computed in double.
  [[nodiscard]] std::vector<Term> describe(std::span<const Pair> pairs) const {
    std::vector<Term> terms;
    std::vector<Column> products;
    for (const Pair pair : pairs) {
      if (!scales_.allowed(pair)) continue;
      Column column = scales_.column(pair);
      if (pair.j > 0) {
        products.push_back(column);
        continue;
      }
      if (settings_.intercept) column.center = scales_.at(pair.k).remainder;
      terms.push_back(scales_.term(column, scales_.main_square(pair.k), response_.scale));
    }
    const Moments moments = this->moments(products);
    for (Index t = 0; t < moments.cols(); ++t) {
      const double mean = settings_.intercept ? moments(0, t) : 0;
      const double square = moments(1, t) - mean * mean;
      products[t].center += mean;
      if (square <= least_variance) continue;
      terms.push_back(scales_.term(products[t], square, response_.scale));
    }
    return terms;
  }

  /// The constant as an unpenalized term. Squared loss needs none: its columns are centered.
  [[nodiscard]] static Term intercept() {
    return {.column = {}, .penalty_factor = 0, .level = -1, .bounds = {}};
  }

  /// `order` lists the terms by their pairs.
  [[nodiscard]] Model model(std::span<const Term> terms, std::span<const std::int32_t> order,
                            const Eigen::VectorXd& beta) const {
    Model model{scales_.schema(), response_.base};
    const Index active = count_non_zeros(beta);
    model.main.reserve(std::min(active, layout().positions()));
    model.pairs.reserve(layout().rows() > 1 ? active : 0);
    std::vector<std::int32_t> reordered;
    if (!settings_.interact.empty()) order = reordered = by_features(terms);
    for (const std::int32_t t : order) {
      if (beta[t] == 0) continue;
      const Term& term = terms[t];
      model.intercept -= beta[t] * term.level;
      if (term.is_intercept()) continue;
      const auto [lower, upper] = term.bounds;
      const double c = beta[t] <= lower / term.unit ? lower
                       : beta[t] >= upper / term.unit
                           ? upper
                           : std::clamp(beta[t] * term.unit, lower, upper);
      const Index j = layout().feature_at(term.column.pair.j);
      const Index k = layout().feature_at(term.column.pair.k);
      if (term.is_product()) {
        model.pairs.push_back({std::min(j, k), std::max(j, k), c});
      } else {
        model.main.push_back({k, c});
      }
    }
    return model;
  }

  struct Coefficients {
    std::vector<Pair> pairs;
    std::vector<double> values;
  };

  /// The terms of a model of the same features, as pairs of this layout with their coefficients.
  [[nodiscard]] Coefficients pairs_of(const Model& model) const {
    const Index features = layout().positions() - 1;
    require_size(model.schema->features(), features, "the warm start's list of features",
                 "features");
    const auto position = [&](Index feature) {
      require(feature >= 0 && feature < features, "the warm start has a term out of range");
      return layout().position_of(feature);
    };
    Coefficients found;
    const auto add = [&](std::int32_t j, std::int32_t k, double c) {
      require(std::isfinite(c), "the warm start has a NaN or an infinity");
      const Pair pair{std::min(j, k), std::max(j, k)};
      if (!layout().contains(pair)) return;
      found.pairs.push_back(pair);
      found.values.push_back(c);
    };
    for (const auto& [j, c] : model.main) add(0, position(j), c);
    for (const auto& [j, k, c] : model.pairs) add(position(j), position(k), c);
    return found;
  }

 private:
  /// Two of 32 rows are likely to agree unless there are many hundreds of values.
  [[nodiscard]] bool sample_repeats() const {
    const auto& table = backend_.table();
    const auto& matrix = table.matrix();
    std::array<double, 32> sample{};
    const Index count = std::min(table.rows(), std::ssize(sample));
    Index equal = 0;
    for (Index j = 0; j < table.features() && equal == 0; ++j) {
      const double step = 1e-7 * scales_.schema()->deviations[j];  // what floats can tell apart
      if (step == 0) continue;
      for (Index i = 0; i < count; ++i)
        sample[i] = std::rint(matrix.coeff(i * table.rows() / count, j) / step);
      for (Index i = 1; i < count; ++i)
        equal += std::count(sample.data(), sample.data() + i, sample[i]);
    }
    return total(backend_.communicator(), real(equal)) > 0;
  }

  /// The terms in the order of the user's features, which chosen pairs make differ from ours.
  [[nodiscard]] std::vector<std::int32_t> by_features(std::span<const Term> terms) const {
    std::vector<Index> keys;
    for (const Term& term : terms) {
      const Index j = layout().feature_at(term.column.pair.j);
      const Index k = layout().feature_at(term.column.pair.k);
      keys.push_back(std::min(j, k) * layout().positions() + std::max(j, k));
    }
    std::vector<std::int32_t> order;
    for (const Index t : ascending_order(keys)) order.push_back(static_cast<std::int32_t>(t));
    return order;
  }

  const B& backend_;
  const Settings& settings_;
  const Response<B>& response_;
  FeatureScales scales_;
  double rows_ = total(backend_.communicator(), real(backend_.table().rows())) /
                 backend_.communicator().size();
  bool repeats_values_ = tall_for(0) && sample_repeats();
  std::array<Sums, 2> moments_;
};

}  // namespace quadnet::detail
