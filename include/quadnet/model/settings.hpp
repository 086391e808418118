// What is fitted: the terms, their scaling and the loss. docs/model.md has the formulas.
#pragma once

#include <string>
#include <vector>

#include "quadnet/model/vectors.hpp"

namespace quadnet {

enum class Family { gaussian, binomial, poisson };

/// Products with squares, products without squares, or the plain elastic net.
enum class Interactions { all, pairs, none };

/// Whether features lose their training means before they are multiplied.
enum class Products { centered, raw };

/// The scale on which a term is penalized: its deviation, but for a product at least that of its
/// factors multiplied; its deviation as it is; or 1.
enum class Scaling { bounded, unit, none };

enum class LossScale { mean, sum };

/// Limits on a coefficient, in the data's units. They must include 0.
struct Bounds {
  double lower = -infinity;
  double upper = infinity;
};

struct Settings {
  Family family = Family::gaussian;
  Interactions interactions = Interactions::all;
  Products products = Products::centered;
  Scaling scaling = Scaling::bounded;
  bool intercept = true;
  LossScale loss_scale = LossScale::mean;
  /// Products get this multiple of both penalties, unless theirs are given.
  double interaction_factor = 1;

  /// One for each row, or empty. A weight of 2 is the row given twice.
  Eigen::VectorXd weights{};
  /// One for each row, or empty. It is added to the linear predictor.
  Eigen::VectorXd offset{};

  /// One for each feature, or empty for x0, x1, ...
  std::vector<std::string> names{};
  /// One for each feature, or empty: multiplies both penalties of its main effect.
  std::vector<double> penalty_factors{};
  /// One for each feature, or empty.
  std::vector<Bounds> main_bounds{};
  Bounds product_bounds{};
  /// If given, only these features interact: with each other, or with `interact_with`.
  std::vector<Index> interact{};
  std::vector<Index> interact_with{};
  /// One label for each feature, or empty. Different features with the same label, such as the
  /// indicators of one categorical variable, have no product.
  std::vector<Index> feature_groups{};

  /// The most threads to use; 0 takes OpenMP's default. Results do not depend on it.
  int threads = 0;
};

namespace detail {

inline std::string feature_name(const Settings& settings, Index j) {
  return settings.names.empty() ? "x" + std::to_string(j) : settings.names[j];
}

inline void validate(const Bounds& bounds) {
  require(bounds.lower <= 0 && bounds.upper >= 0, "the bounds of a coefficient must include 0");
}

/// Checks everything but the settings that have an entry for each row.
inline void validate(const Settings& settings, Index features) {
  const auto one_each = [&](const auto& list, const char* name) {
    if (!list.empty()) require_size(std::ssize(list), features, name, "features");
  };
  one_each(settings.names, "names");
  one_each(settings.penalty_factors, "penalty_factors");
  one_each(settings.main_bounds, "main_bounds");
  one_each(settings.feature_groups, "feature_groups");
  require_positive(settings.interaction_factor, "interaction_factor");
  require(settings.threads >= 0, "threads must be 0 or more");
  for (const double factor : settings.penalty_factors) {
    require_non_negative(factor, "a penalty factor");
  }
  for (const Bounds& bounds : settings.main_bounds) validate(bounds);
  validate(settings.product_bounds);
  require(settings.interact_with.empty() || !settings.interact.empty(),
          "interact_with needs interact");
  for (const auto* list : {&settings.interact, &settings.interact_with}) {
    for (const Index j : *list) {
      if (j < 0 || j >= features) {
        throw std::invalid_argument("feature " + std::to_string(j) +
                                    " is listed to interact, but there are " +
                                    std::to_string(features) + " features");
      }
    }
  }
}

}  // namespace detail
}  // namespace quadnet
