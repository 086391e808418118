#include "support/stored_design.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

namespace quadnet::test {

StoredDesign::StoredDesign(const Data& data, Settings settings)
    : settings_(std::move(settings)), y_(data.y), weights_(y_.size(), 1) {
  if (settings_.weights.size() > 0)
    weights_.assign(settings_.weights.begin(), settings_.weights.end());
  const Real total = std::accumulate(weights_.begin(), weights_.end(), Real{0});
  for (Real& weight : weights_) weight /= total;
  if (settings_.loss_scale == LossScale::sum) unit_ = total;

  struct Feature {
    std::vector<Real> factor;
    Real variance;
    std::size_t distinct;
  };
  std::vector<Feature> features;
  for (Index j = 0; j < data.x.cols(); ++j) {
    std::vector<Real> x(data.x.col(j).begin(), data.x.col(j).end());
    std::set<Real> distinct;
    for (Index i = 0; i < y_.size(); ++i) {
      if (weights_[i] > 0) distinct.insert(x[i]);
    }
    const Real center = mean(x);
    if (distinct.size() > 1 || !settings_.intercept) {
      add({.first = -1,
           .second = j,
           .values = x,
           .factor = settings_.penalty_factors.empty() ? 1 : settings_.penalty_factors[j],
           .bounds = settings_.main_bounds.empty() ? Bounds{} : settings_.main_bounds[j]},
          0);
    }
    Feature& feature = features.emplace_back(Feature{x, variance(x, center), distinct.size()});
    for (Real& value : feature.factor)
      value -= settings_.products == Products::centered ? static_cast<double>(center) : 0;
  }
  for (Index j = 0; j < data.x.cols(); ++j) {
    for (Index k = j; k < data.x.cols(); ++k) {
      const Feature& a = features[j];
      const Feature& b = features[k];
      if (!may_interact(j, k) || std::min(a.distinct, b.distinct) < (j == k ? 3U : 2U)) continue;
      std::vector<Real> product(y_.size());
      std::ranges::transform(a.factor, b.factor, product.begin(), std::multiplies<>());
      add({.first = j, .second = k, .values = product, .bounds = settings_.product_bounds},
          a.variance * b.variance);
    }
  }
}

auto StoredDesign::mean(const std::vector<Real>& values) const -> Real {
  return std::inner_product(values.begin(), values.end(), weights_.begin(), Real{0});
}

auto StoredDesign::variance(const std::vector<Real>& values, Real center) const -> Real {
  std::vector<Real> squares = values;
  for (Real& value : squares) value = (value - center) * (value - center);
  return mean(squares);
}

bool StoredDesign::may_interact(Index j, Index k) const {
  const Settings& s = settings_;
  if (s.interactions == Interactions::none || (j == k && s.interactions == Interactions::pairs))
    return false;
  if (j != k && !s.feature_groups.empty() && s.feature_groups[j] == s.feature_groups[k])
    return false;
  const auto left = [&](Index f) {
    return s.interact.empty() || std::ranges::count(s.interact, f) > 0;
  };
  const auto right = [&](Index f) {
    return s.interact_with.empty() ? left(f) : std::ranges::count(s.interact_with, f) > 0;
  };
  return (left(j) && right(k)) || (left(k) && right(j));
}

void StoredDesign::add(Term term, Real floor) {
  term.center = settings_.intercept ? mean(term.values) : 0;
  const Real square = variance(term.values, term.center);
  if (square <= 1e-12L * floor) return;
  if (settings_.scaling != Scaling::none)
    term.scale = std::sqrt(std::max(square, settings_.scaling == Scaling::bounded ? floor : 0));
  terms_.push_back(std::move(term));
}

auto StoredDesign::audit(const Fit& fit, const FitOptions& options) const -> Audit {
  std::map<std::pair<Index, Index>, double> listed;
  for (const auto& [j, c] : fit.model.main) listed[{-1, j}] = c;
  for (const auto& [j, k, c] : fit.model.pairs) listed[{j, k}] = c;
  std::vector<Real> coefficients;
  for (const Term& term : terms_) coefficients.push_back(listed[{term.first, term.second}]);
  const auto nonzero = std::ranges::count_if(coefficients, [](Real c) { return c != 0; });
  Audit audit{.only_terms =
                  nonzero == fit.model.size() && (settings_.intercept || fit.model.intercept == 0)};

  std::vector<Real> residual(y_.size());
  Real objective = 0;
  Real noise = 0;
  for (Index i = 0; i < y_.size(); ++i) {
    if (weights_[i] == 0) continue;
    Real eta = Real{fit.model.intercept} + (settings_.offset.size() > 0 ? settings_.offset[i] : 0);
    Real size = std::abs(eta) + std::abs(fit.model.intercept);
    for (std::size_t t = 0; t < terms_.size(); ++t) {
      eta += coefficients[t] * terms_[t].values[i];
      size += std::abs(coefficients[t] * terms_[t].values[i]);
    }
    const Real y = y_[i];
    const Family family = settings_.family;
    const Real expected = family == Family::gaussian  ? eta
                          : family == Family::poisson ? std::exp(eta)
                                                      : 1 / (1 + std::exp(-eta));
    residual[i] = y - expected;
    objective += weights_[i] *
                 (family == Family::gaussian ? residual[i] * residual[i] / 2
                  : family == Family::poisson
                      ? expected - y * eta
                      : std::max(eta, Real{0}) - y * eta + std::log1p(std::exp(-std::abs(eta))));
    noise = std::max(noise, 1e-14L * (std::abs(y) + std::abs(expected) +
                                      size * (family == Family::poisson ? 1 + expected : 1)));
  }
  objective *= unit_;
  audit.loss_rounding =
      static_cast<double>(unit_ * noise * (noise + std::sqrt(variance(residual, 0))));

  const auto judge = [&](Real violation, Real l1, Real norm) {
    const Real allowed =
        options.kkt ? *options.kkt : options.tolerance * std::max<Real>(l1, 1e-6 * fit.lambda_max);
    const Real rounding = unit_ * noise * norm;
    audit.violation = std::max(audit.violation, static_cast<double>(violation));
    // A sum over many rows of repeated values also rounds the same way hundreds of times.
    audit.gradient_rounding =
        std::max(audit.gradient_rounding,
                 static_cast<double>(rounding + (y_.size() > 1000 ? 2e-13 * l1 : 0)));
    if (violation > rounding)
      audit.ratio = std::max(audit.ratio, static_cast<double>((violation - rounding) / allowed));
  };
  if (settings_.intercept) judge(unit_ * std::abs(mean(residual)), fit.penalty.l1, 1);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const Term& term = terms_[t];
    const bool product = term.first >= 0;
    const Real l1 = term.factor * (product ? fit.penalty.l1_interactions : fit.penalty.l1);
    const Real l2 = term.factor * (product ? fit.penalty.l2_interactions : fit.penalty.l2);
    const Real c = coefficients[t];
    const Real b = c * term.scale;
    Real g = 0;
    for (Index i = 0; i < y_.size(); ++i)
      g += unit_ * weights_[i] * (term.values[i] - term.center) * residual[i] / term.scale;
    Real excess = b != 0 ? g - l2 * b - std::copysign(l1, b)
                         : std::copysign(std::max<Real>(std::abs(g) - l1, 0), g);
    if ((excess > 0 && c == term.bounds.upper) || (excess < 0 && c == term.bounds.lower))
      excess = 0;
    audit.only_terms = audit.only_terms && c >= term.bounds.lower && c <= term.bounds.upper;
    judge(std::abs(excess), l1, std::sqrt(variance(term.values, term.center)) / term.scale);
    objective += l1 * std::abs(b) + l2 / 2 * b * b;
    if (term.factor > 0 && (g > 0 ? term.bounds.upper : term.bounds.lower) != 0) {
      audit.lambda = std::max(
          audit.lambda, static_cast<double>(
                            std::abs(g) / (product ? settings_.interaction_factor : term.factor)));
    }
  }
  audit.objective = static_cast<double>(objective);
  return audit;
}

std::string StoredDesign::faults(const Fit& fit, const FitOptions& options) const {
  const Audit found = audit(fit, options);
  const double objective_slack = 1e-7 * std::abs(found.objective) + found.loss_rounding;
  const bool has_gap = settings_.family == Family::gaussian &&
                       std::min(fit.penalty.l1, fit.penalty.l1_interactions) > 0 &&
                       std::ranges::count(settings_.penalty_factors, 0) == 0;
  std::ostringstream out;
  out.precision(12);
  if (!fit.converged()) out << "not converged after " << fit.iterations << " iterations; ";
  if (!found.only_terms)
    out << "a coefficient that is repeated, zero, out of bounds or no term's; ";
  if (!(found.ratio <= 1.001)) out << "violation " << found.ratio << " times the bound; ";
  if (!(std::abs(fit.objective - found.objective) <= objective_slack))
    out << "objective " << fit.objective << " for " << found.objective << "; ";
  if (!(fit.kkt >= 0.999 * found.violation - found.gradient_rounding))
    out << "kkt " << fit.kkt << " for " << found.violation << "; ";
  if (has_gap && !(fit.gap.value_or(-1) >= 0 && fit.gap <= found.objective + objective_slack))
    out << "gap " << fit.gap.value_or(-1) << "; ";
  if (out.tellp() > 0)
    out << "at l1 = " << fit.penalty.l1 << " of " << fit.lambda_max << ", l2 = " << fit.penalty.l2
        << '\n';
  return out.str();
}

std::string StoredDesign::faults(const Path& path, const FitOptions& options) const {
  std::string all = path.fits.empty() ? "no fits\n" : "";
  for (const Fit& fit : path.fits) {
    all += faults(fit, options);
    if (fit.penalty.l1 < path.lambda_max) continue;
    const Audit null = audit(fit, options);
    if (!(std::abs(null.lambda - path.lambda_max) <=
          1e-6 * null.lambda + 1e4 * null.gradient_rounding)) {
      all += "lambda_max " + std::to_string(path.lambda_max) + " for " +
             std::to_string(null.lambda) + '\n';
    }
  }
  return all;
}

}  // namespace quadnet::test
