// What a fit and a path return.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "quadnet/model/model.hpp"
#include "quadnet/model/penalty.hpp"

namespace quadnet {

/// Why a solver stopped. `stalled`: rounding in double precision prevents further progress.
enum class Stop { converged, max_iterations, stalled, cancelled };

struct Fit {
  /// The penalized solution, or the best iterate if the fit has not converged.
  Model model{};
  /// The refit on the selected terms, if `FitOptions::debias` asks for one.
  std::optional<Model> debiased{};
  Penalties penalty{};
  double lambda_max = 0;
  double objective = 0;
  /// An upper bound on the KKT violation of every term.
  double kkt = 0;
  /// An upper bound on objective - optimum, where a dual point is at hand.
  std::optional<double> gap{};
  /// Passes over the working set.
  Index iterations = 0;
  Stop stop = Stop::converged;

  [[nodiscard]] bool converged() const { return stop == Stop::converged; }
  /// The model to predict with.
  [[nodiscard]] const Model& final_model() const { return debiased ? *debiased : model; }
};

enum class PathEnd { complete, max_terms, cancelled };

struct Path {
  double lambda_max = 0;
  std::vector<Fit> fits{};
  PathEnd end = PathEnd::complete;

  [[nodiscard]] bool converged() const {
    return std::all_of(fits.data(), fits.data() + fits.size(),
                       [](const Fit& fit) { return fit.converged(); });
  }
};

}  // namespace quadnet
