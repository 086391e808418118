// One fit, or a warm-started path of fits, with any solver on any backend.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "quadnet/solvers/fitter.hpp"

namespace quadnet {

namespace detail {

/// The path's penalties, absolute and in the order in which its fits are returned.
inline std::vector<Penalties> path_penalties(const PathOptions& options, double lambda_max,
                                             double interaction_factor) {
  const double unit = options.relative ? lambda_max : 1;
  const Index count = options.l1.empty() ? options.points : std::ssize(options.l1);
  std::vector<Penalties> grid;
  for (Index i = 0; i < count; ++i) {
    const double depth = real(i) / real(std::max<Index>(1, count - 1));
    const double l1 =
        options.l1.empty() ? lambda_max * std::pow(options.min_ratio, depth) : options.l1[i] * unit;
    const double l2 =
        options.l1_ratio ? l1 * (1 - *options.l1_ratio) / *options.l1_ratio : options.l2 * unit;
    grid.push_back(resolve({.l1 = l1, .l2 = l2}, lambda_max, interaction_factor));
  }
  return grid;
}

/// Indices from the largest l1 down: the order in which warm starts pay.
inline std::vector<Index> descending_order(const std::vector<Penalties>& grid) {
  std::vector<Index> keys;  // numbers from +0 up are ordered as their bits are
  for (const Penalties& penalties : grid)
    keys.push_back(-std::bit_cast<std::int64_t>(penalties.l1 + 0.0));
  return ascending_order(keys);
}

/// Unless y is constant, a ridge alone keeps every term, so its size is known, and can be refused,
/// before any sweep.
template <Backend B>
void require_room(const Problem<B>& problem, std::span<const Penalties> grid) {
  const auto ridge = [](const Penalties& p) {
    return p.l1_interactions == 0 && p.l2_interactions > 0;
  };
  if (std::none_of(grid.begin(), grid.end(), ridge)) return;
  const Eigen::VectorXd& y = problem.y();
  const bool varies =
      std::any_of(y.data(), y.data() + y.size(), [&](double value) { return value != y[0]; });
  if (total(problem.backend().communicator(), varies ? 1 : 0) > 0) {
    require_terms(problem.design(), problem.design().layout().size() - 1);
  }
}

/// Calls the user's callback. If it cancels or throws on one process, it does on all.
template <Communicator C>
bool report_progress(const C& communicator, const ProgressCallback& callback, Progress progress) {
  bool keep_going = true;
  together(communicator, [&] { keep_going = !callback || callback(progress); });
  return total(communicator, keep_going ? 0 : 1) == 0;
}

}  // namespace detail

template <Backend B>
[[nodiscard]] Fit fit(const Problem<B>& problem, const Solver<B>& solver, const Penalty& penalty,
                      const FitOptions& options = {}) {
  const double factor = problem.settings().interaction_factor;
  detail::require_room(problem, std::array{resolve(penalty, 1, factor)});
  Fitter<B> fitter(problem, solver, options);
  if (options.warm_start) fitter.start_from(*options.warm_start);
  const auto report = [&](Index done) {
    return detail::report_progress(problem.backend().communicator(), options.progress, {done, 1});
  };
  Fit fit = fitter.fit(resolve(penalty, fitter.lambda_max(), factor), 0, [&] { return report(0); });
  if (fit.stop != Stop::cancelled) report(1);
  return fit;
}

/// The smallest l1 at which every penalized coefficient is zero.
template <Backend B>
[[nodiscard]] double lambda_max(const Problem<B>& problem) {
  return Fitter<B>(problem, Automatic<B>()).lambda_max();
}

/// A cancelled path holds the fits that were finished.
template <Backend B>
[[nodiscard]] Path fit_path(const Problem<B>& problem, const Solver<B>& solver,
                            const PathOptions& grid_options = {}, const FitOptions& options = {}) {
  detail::validate(grid_options);
  if (!grid_options.max_terms)
    detail::require_room(problem, detail::path_penalties(grid_options, 1, 1));
  Fitter<B> fitter(problem, solver, options);
  if (options.warm_start) fitter.start_from(*options.warm_start);
  Path path{fitter.lambda_max()};
  const std::vector<Penalties> grid =
      detail::path_penalties(grid_options, path.lambda_max, problem.settings().interaction_factor);
  Progress progress{0, std::ssize(grid)};
  const auto keep_going = [&] {
    return detail::report_progress(problem.backend().communicator(), options.progress, progress);
  };
  std::vector<Fit> fits;
  std::vector<Index> places;
  for (const Index i : detail::descending_order(grid)) {
    Fit fit = fitter.fit(grid[i], progress.total - progress.done - 1, keep_going);
    if (fit.stop == Stop::cancelled) {
      path.end = PathEnd::cancelled;
      break;
    }
    if (grid_options.max_terms && fit.model.size() > *grid_options.max_terms) {
      path.end = PathEnd::max_terms;
    }
    fits.push_back(std::move(fit));
    places.push_back(i);
    ++progress.done;
    if (!keep_going() && progress.done < progress.total) path.end = PathEnd::cancelled;
    if (path.end != PathEnd::complete) break;
  }
  for (const Index f : detail::ascending_order(places)) path.fits.push_back(std::move(fits[f]));
  return path;
}

}  // namespace quadnet
