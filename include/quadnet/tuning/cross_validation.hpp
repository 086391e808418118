// Cross-validation over paths: the user's grid, or one that it finds itself.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "quadnet/tuning/fold_scorer.hpp"

namespace quadnet {

struct CvOptions {
  /// The grid of l1 and its l2. Given neither this nor `l2`, several l2 from 1e-6 to 1 are tried,
  /// each path until its score has turned or levelled off, or down to 1e-5 lambda_max.
  std::optional<PathOptions> path{};
  /// One path for each of these, in place of the path's own l2.
  std::vector<double> l2{};
  FoldOptions folds{};
  Score score{};
};

namespace detail {

template <Backend B>
class GridSearch {
 public:
  GridSearch(const Problem<B>& problem, const Solver<B>& solver, const CvOptions& options,
             const FitOptions& fit_options)
      : problem_(problem),
        options_(options),
        automatic_(!options.path && options.l2.empty()),
        scorer_(problem, solver, options.folds, options.score, fit_options),
        whole_(problem, solver, fit_options) {}

  /// The result has no refit unless `with_refit`.
  [[nodiscard]] Tuning run(bool with_refit) {
    result_ = {.score_name = options_.score.name, .lambda_max = whole_.lambda_max()};
    const std::vector<std::vector<Penalties>> paths = grid();
    if (!automatic_) scorer_.expect(std::ssize(paths) * std::ssize(paths[0]));
    for (const std::vector<Penalties>& path : paths) {
      if (!scorer_.cancelled()) follow(path);
    }
    result_.cancelled = scorer_.cancelled();
    if (result_.scores.empty()) return result_;
    const Scored& best = result_.best;
    result_.one_se = *std::ranges::find_if(
        best_path_, [&](const Scored& s) { return !(advantage(best, s) > best.error); });
    result_.best_on_edge = !automatic_ && on_edge();
    if (with_refit) result_.fit = whole_.fit(resolve({best.l1, best.l2}, 1, factor()));
    return std::move(result_);
  }

 private:
  static constexpr Index points_per_decade = 16;

  [[nodiscard]] double factor() const { return problem_.settings().interaction_factor; }
  [[nodiscard]] double advantage(const Scored& a, const Scored& b) const {
    return detail::advantage(a.score, b.score, options_.score.higher_is_better);
  }

  /// Each path from its largest l1 down.
  [[nodiscard]] std::vector<std::vector<Penalties>> grid() const {
    PathOptions path = options_.path.value_or(PathOptions{});
    std::vector<double> ridges = options_.l2.empty() ? std::vector{path.l2} : options_.l2;
    if (automatic_) {
      path = {.points = whole_.lambda_max() > 0 ? 5 * points_per_decade + 1 : 1, .min_ratio = 1e-5};
      ridges = {1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1};
      for (double& ridge : ridges) ridge *= problem_.design().loss_unit();
    }
    std::vector<std::vector<Penalties>> paths;
    for (const double ridge : ridges) {
      path.l2 = ridge;
      validate(path);
      const std::vector<Penalties> points = path_penalties(path, whole_.lambda_max(), factor());
      std::vector<Penalties>& sorted = paths.emplace_back();
      for (const Index i : descending_order(points)) sorted.push_back(points[i]);
    }
    return paths;
  }

  /// The path as far as it goes on all rows under `max_terms`.
  [[nodiscard]] std::span<const Penalties> capped(std::span<const Penalties> path) {
    const std::optional<Index> cap = options_.path ? options_.path->max_terms : std::nullopt;
    for (Index i = 0; cap && i < std::ssize(path); ++i) {
      if (whole_.fit(path[i], std::ssize(path) - i).model.size() > *cap) return path.first(i + 1);
    }
    return path;
  }

  void follow(std::span<const Penalties> path) {
    path = capped(path);
    scorer_.restart();
    std::vector<Scored> scores;
    bool holds_best = false;
    while (!path.empty() && !scorer_.cancelled() && !(automatic_ && far_enough(scores))) {
      const Index count = std::min({batch_after(scores), scorer_.batch_limit(), std::ssize(path)});
      const std::vector<Scored> fresh = scorer_.score(path.first(count), WarmStart::from_previous);
      path = path.subspan(count);
      for (Index c = 0; c < std::ssize(fresh); ++c) {
        if (result_.scores.empty() || advantage(fresh[c], result_.best) > 0) {
          result_.best = fresh[c];
          result_.predictions = scorer_.predictions(c);
          holds_best = true;
        }
        result_.scores.push_back(fresh[c]);
        scores.push_back(fresh[c]);
      }
    }
    if (holds_best) best_path_ = std::move(scores);
  }

  /// How many points of a path to score next. Folds that are not resident start afresh with each
  /// batch, so theirs are as long as is likely to be needed.
  [[nodiscard]] Index batch_after(const std::vector<Scored>& scores) const {
    constexpr Index stride = points_per_decade / 4;
    if (scorer_.resident()) return automatic_ ? stride : 20;
    if (!automatic_) return scorer_.batch_limit();
    if (scores.empty()) return 3 * stride;  // no path ends sooner
    const Index done = std::ssize(scores);
    const Scored& last = scores.back();
    const Index left = std::ssize(best_path_) - done;
    const double unit = gain_unit(last.score, options_.score.higher_is_better);
    // A path that keeps pace with the best one will end about where that did.
    if (left > 0 && advantage(best_path_[done - 1], last) <= 0.02 * unit)
      return std::clamp(left, stride, done + stride);
    const bool improving = last.l1 == result_.best.l1 && last.l2 == result_.best.l2;
    return improving ? 2 * stride : stride;
  }

  /// Whether going further down a path is pointless.
  [[nodiscard]] bool far_enough(const std::vector<Scored>& scores) const {
    constexpr Index half_decade = points_per_decade / 2;
    if (std::ssize(scores) <= half_decade) return false;
    const auto best = std::ranges::min_element(
        scores, [&](const Scored& a, const Scored& b) { return advantage(a, b) > 0; });
    const Scored& last = scores.back();
    const double unit = gain_unit(best->score, options_.score.higher_is_better);
    const Index behind = scores.end() - best - 1;
    const bool deep = std::ssize(scores) > 2 * points_per_decade;
    const double fall = advantage(*best, last);
    if (behind >= half_decade / 2 && fall > std::max(2 * last.error, 0.02 * unit)) return true;
    if (behind >= half_decade && fall > std::max(last.error, 0.02 * unit)) return true;
    if (behind >= points_per_decade && deep) return true;
    // Under a ridge the score levels off, while each fit still gets denser and dearer.
    const Scored& earlier = scores.end()[-1 - half_decade];
    const double progress = std::abs(advantage(last, earlier));
    const bool slowing = std::ssize(scores) > 2 * half_decade &&
                         progress < advantage(earlier, scores.end()[-1 - 2 * half_decade]);
    const bool out_of_reach = progress < 0.5 * advantage(result_.best, *best);
    return (deep && progress < 0.002 * unit) || ((deep || slowing) && out_of_reach);
  }

  /// Whether the grid ends at the best point on a side where penalties could go on.
  [[nodiscard]] bool on_edge() const {
    const Scored& best = result_.best;
    const auto at_end = [](double value, double low, double high, double ceiling) {
      return low < high && ((value == low && low > 0) || (value == high && high < ceiling));
    };
    if (at_end(best.l1, best_path_.back().l1, best_path_.front().l1, result_.lambda_max))
      return true;
    const auto [low, high] = std::ranges::minmax(result_.scores, {}, &Scored::l2);
    return options_.l2.size() > 1 && at_end(best.l2, low.l2, high.l2, infinity);
  }

  const Problem<B>& problem_;
  const CvOptions& options_;
  bool automatic_;
  FoldScorer<B> scorer_;
  Fitter<B> whole_;
  Tuning result_;
  std::vector<Scored> best_path_;
};

}  // namespace detail

template <Backend B>
[[nodiscard]] Tuning cross_validate(const Problem<B>& problem, const Solver<B>& solver,
                                    const CvOptions& options = {},
                                    const FitOptions& fit_options = {}) {
  return detail::GridSearch<B>(problem, solver, options, fit_options).run(true);
}

}  // namespace quadnet
