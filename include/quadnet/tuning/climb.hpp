// Hill climbing over (l1, l2) on any scoring function: score the candidate's eight neighbours, move
// to the best, and stop when it gains too little.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "quadnet/tuning/score.hpp"
#include "quadnet/tuning/score_cache.hpp"

namespace quadnet {

struct L1L2 {
  double l1 = 0;
  double l2 = 0;
};

struct ClimbRule {
  /// Neighbours are the candidate + {-1, 0, 1} * step. Without it they are factors apart: 2 in l1
  /// and 10 in l2, and then the square roots of those.
  std::optional<L1L2> step{};
  /// The least gain that is worth a move: absolute if higher is better, and otherwise relative.
  double gain = 0.002;
  bool higher_is_better = false;
};

/// Fills in the scores of `points`, which lie around `candidate`. False cancels the climb.
using BatchScorer = std::function<bool(const Scored& candidate, std::vector<Scored>& points)>;

struct Climb {
  /// The candidates in order: the last is the best.
  std::vector<Scored> trace{};
  /// Every point that the climb looked at, once each.
  std::vector<Scored> scores{};
  bool cancelled = false;
};

namespace detail {

inline void validate(const L1L2& start, const ClimbRule& rule) {
  require_non_negative(start.l1, "the start's l1");
  require_non_negative(start.l2, "the start's l2");
  require_non_negative(rule.gain, "gain");
  if (!rule.step) return;
  require_non_negative(rule.step->l1, "the step in l1");
  require_non_negative(rule.step->l2, "the step in l2");
}

/// The values below, at and above a coordinate. A step that would reach 0 is cut for good.
inline std::array<double, 3> around(double at, double& step, bool by_factor) {
  if (by_factor) return {at / step, at, at * step};
  if (at <= step * (1 + ScoreCache::resolution)) step = at / 2;
  return {at - step, at, at + step};
}

/// Scores those of the points that the cache lacks, in one batch.
inline bool fill_cache(const std::vector<L1L2>& points, const Scored& candidate,
                       const BatchScorer& scorer, ScoreCache& cache) {
  ScoreCache missing;
  for (const auto& [l1, l2] : points) {
    if (!cache.find(l1, l2)) missing.insert({l1, l2});
  }
  std::vector<Scored> batch = missing.entries();
  if (!batch.empty() && !scorer(candidate, batch)) return false;
  for (const Scored& scored : batch) cache.insert(scored);
  return true;
}

}  // namespace detail

inline Climb climb(const BatchScorer& scorer, L1L2 start, const ClimbRule& rule,
                   ScoreCache& cache) {
  detail::validate(start, rule);
  const auto advantage = [&](const Scored& a, const Scored& b) {
    return detail::advantage(a.score, b.score, rule.higher_is_better);
  };
  Climb result;
  ScoreCache seen;
  const auto best_of = [&](const std::vector<L1L2>& points, const Scored& candidate) {
    std::optional<Scored> best;
    result.cancelled = !detail::fill_cache(points, candidate, scorer, cache);
    for (auto point = points.begin(); point != points.end() && !result.cancelled; ++point) {
      const Scored scored = cache.find(point->l1, point->l2).value();
      seen.insert(scored);
      if (!best || advantage(scored, *best) > 0) best = scored;
    }
    return best;
  };

  L1L2 step = rule.step.value_or(L1L2{2, 10});
  bool may_refine = !rule.step;
  const auto neighbourhood = [&](double at_l1, double at_l2) {
    std::vector<L1L2> points;
    for (const double l2 : detail::around(at_l2, step.l2, !rule.step)) {
      for (const double l1 : detail::around(at_l1, step.l1, !rule.step)) points.push_back({l1, l2});
    }
    return points;
  };
  // The start's neighbours are needed in any case, so they share its batch.
  std::vector<L1L2> first = neighbourhood(start.l1, start.l2);
  first.insert(first.begin(), start);
  result.cancelled = !detail::fill_cache(first, {start.l1, start.l2}, scorer, cache);
  if (const auto scored = cache.find(start.l1, start.l2)) {
    seen.insert(*scored);
    result.trace.push_back(*scored);
  }
  while (!result.cancelled) {
    const Scored candidate = result.trace.back();
    const auto next = best_of(neighbourhood(candidate.l1, candidate.l2), candidate);
    if (!next) break;
    const double gained = advantage(*next, candidate);
    if (gained > 0 &&
        gained >= rule.gain * detail::gain_unit(candidate.score, rule.higher_is_better)) {
      result.trace.push_back(*next);
    } else if (std::exchange(may_refine, false)) {
      step = {std::sqrt(step.l1), std::sqrt(step.l2)};
    } else {
      break;
    }
  }
  result.scores = seen.entries();
  return result;
}

}  // namespace quadnet
