// A table, a response and the settings, checked and prepared once for any number of fits.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "quadnet/backend/table.hpp"
#include "quadnet/design/gains.hpp"

namespace quadnet {

namespace detail {

template <class Derived>
Eigen::VectorXd to_vector(const Eigen::DenseBase<Derived>& y) {
  require(y.rows() == 1 || y.cols() == 1 || y.size() == 0, "y must be a vector");
  if constexpr (std::is_same_v<Derived, Eigen::VectorXd>) {
    return y.derived();
  } else {
    return y.derived().template cast<double>().matrix().reshaped();
  }
}

}  // namespace detail

/// It never changes, so threads may share it, and copies are cheap.
template <Backend B>
class Problem {
 public:
  /// Copies X. To spare the copy, pass a backend made from `Table::view(X)`.
  template <class X, class Y>
  Problem(const Eigen::DenseBase<X>& x, const Eigen::DenseBase<Y>& y, const Settings& settings = {})
      : Problem(B(Table(x), settings.threads), y, settings) {}

  /// Here the backend's own thread count holds, not that of the settings.
  template <class Y>
  Problem(B backend, const Eigen::DenseBase<Y>& y, Settings settings = {})
      : state_(prepare(std::move(backend), detail::to_vector(y), std::move(settings))) {}

  [[nodiscard]] const Settings& settings() const { return state_->settings; }
  /// The backend and the response as they were given, rows of weight 0 included.
  [[nodiscard]] const B& backend() const { return state_->source; }
  [[nodiscard]] const Eigen::VectorXd& y() const { return state_->y; }
  [[nodiscard]] const detail::Design<B>& design() const { return *state_->design; }
  [[nodiscard]] const detail::Gains<B>& gains() const { return *state_->gains; }

  /// The problem of some rows. Nothing in it depends on the other rows.
  [[nodiscard]] Problem select(std::span<const Index> rows, int threads) const {
    Settings settings = state_->settings;
    settings.weights = detail::pick(settings.weights, rows);
    settings.offset = detail::pick(settings.offset, rows);
    return {backend().select(rows, threads), detail::pick(y(), rows), std::move(settings)};
  }

 private:
  struct State {
    State(B backend, Eigen::VectorXd values, Settings given)
        : source(std::move(backend)), y(std::move(values)), settings(std::move(given)) {}
    B source;
    Eigen::VectorXd y;
    Settings settings;
    /// The rows of positive weight, if there are others.
    std::optional<B> weighted;
    std::optional<detail::Response<B>> response;
    std::optional<detail::Design<B>> design;
    std::optional<detail::Gains<B>> gains;
  };

  static std::shared_ptr<const State> prepare(B source, Eigen::VectorXd values, Settings given);
  static void reject_feature(const State& state, Index feature);

  std::shared_ptr<const State> state_;
};

template <Backend B>
auto Problem<B>::prepare(B source, Eigen::VectorXd values, Settings given)
    -> std::shared_ptr<const State> {
  const auto state =
      std::make_shared<State>(std::move(source), std::move(values), std::move(given));
  const Settings& settings = state->settings;
  const auto& communicator = state->source.communicator();
  const Index rows = state->source.table().rows();
  const Index features = state->source.table().features();
  const auto widths = detail::gather(communicator, std::span<const Index>(&features, 1));
  detail::together(communicator, [&] {
    detail::require_size(features, widths.front(), "a row of X", "features on rank 0");
    detail::require(features < (Index{1} << 30U), "X must have fewer than 2^30 features");
    detail::validate(settings, features);
    detail::validate_rows(rows, state->y, settings);
  });

  Eigen::VectorXd y = state->y;
  Eigen::VectorXd w = settings.weights.size() > 0 ? settings.weights : detail::filled(rows, 1);
  Eigen::VectorXd offset = detail::padded(settings.offset, rows);
  if (detail::total(communicator, detail::real(rows - detail::count_non_zeros(w))) > 0) {
    std::vector<Index> kept;
    for (Index i = 0; i < rows; ++i) {
      if (w[i] > 0) kept.push_back(i);
    }
    state->weighted.emplace(state->source.select(kept, state->source.threads()));
    for (Eigen::VectorXd* vector : {&y, &w, &offset}) *vector = detail::pick(*vector, kept);
  }
  B& backend = state->weighted ? *state->weighted : state->source;
  const auto& response =
      state->response.emplace(backend, settings, std::move(y), std::move(w), std::move(offset));
  const std::vector<FeatureSummary> summaries = backend.summarize(response.weights);
  for (Index j = 0; j < features; ++j) {
    if (std::isnan(summaries[j].mean)) reject_feature(*state, j);
  }
  state->gains.emplace(state->design.emplace(backend, settings, response, summaries));
  return state;
}

template <Backend B>
QUADNET_OUTLINE void Problem<B>::reject_feature(const State& state, Index feature) {
  const std::string name = detail::feature_name(state.settings, feature);
  detail::together(state.source.communicator(), [&] {
    const auto& matrix = state.source.table().matrix();
    for (Index i = 0; i < matrix.rows(); ++i) {
      if (!std::isfinite(matrix.coeff(i, feature))) throw detail::not_finite(i, name);
    }
  });
  detail::require_scale(infinity, name);
}

}  // namespace quadnet
