// What a solver is given and what it must do. It sees only a penalized quadratic on the working
// set; the `Fitter` around it grows the set, handles the loss and certifies the result.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "quadnet/model/random.hpp"
#include "quadnet/solvers/working_set.hpp"

namespace quadnet {

namespace detail {

/// From this l2 on, for a standardized term, solutions may be dense and the dual is easy.
inline constexpr double strong_ridge = 0.02;

/// The largest KKT violation, as a multiple of the allowed one. The search ends at the first
/// that is above `enough`. A NaN on the way gives infinity.
QUADNET_OUTLINE inline double worst_violation(std::span<const TermPenalty> penalty,
                                              const Eigen::VectorXd& beta,
                                              const Eigen::VectorXd& gradient,
                                              double enough = infinity) {
  double worst = 0;
  double sum = 0;
  for (Index t = 0; t < beta.size() && worst <= enough; ++t) {
    sum += beta[t] + gradient[t];
    worst = std::max(worst, penalty[t].descent(beta[t], gradient[t]) * penalty[t].strictness);
  }
  return std::isfinite(sum) ? worst : infinity;
}

/// Moves beta by `length` d, or less if a term meets a kink or a bound. Returns that term or -1,
/// and sets `length` to the step taken.
inline Index advance(std::span<const TermPenalty> penalty, const Eigen::VectorXd& d, double& length,
                     Eigen::VectorXd& beta) {
  Index blocking = -1;
  for (Index t = 0; t < d.size(); ++t) {
    const double room = std::abs(penalty[t].barrier(beta[t], d[t]) - beta[t]);
    if (!(room < length * std::abs(d[t]))) continue;
    length = room / std::abs(d[t]);
    blocking = t;
  }
  for (Index t = 0; t < d.size(); ++t) {
    const TermPenalty& p = penalty[t];
    beta[t] = t == blocking ? p.barrier(beta[t], d[t]) : p.clamp(beta[t] + length * d[t]);
  }
  return blocking;
}

inline double penalty_value(std::span<const TermPenalty> penalty, const Eigen::VectorXd& beta) {
  double sum = 0;
  for (Index t = 0; t < beta.size(); ++t) sum += penalty[t].value(beta[t]);
  return sum;
}

/// Counts a fit's passes, and asks now and then whether to go on.
struct PassCounter {
  Index used = 0;
  Index limit = 0;
  bool cancelled = false;
  std::function<bool()> keep_going{};
  double unreported_nanoseconds = 0;

  void poll(double nanoseconds) {
    unreported_nanoseconds += nanoseconds;
    if (unreported_nanoseconds < 2e7 || cancelled) return;
    unreported_nanoseconds = 0;
    cancelled = keep_going && !keep_going();
  }
};

}  // namespace detail

/// Coefficients, and the negative gradient of the quadratic there.
struct Point {
  Eigen::VectorXd beta;
  Eigen::VectorXd gradient;
};

/// Minimize -g' d + d' H d / 2 + penalty(beta + d), from `point` and in place.
template <Backend B>
struct Subproblem {
  WorkingSet<B>& set;
  std::span<const TermPenalty> penalty;
  Point point;
  /// Done when no violation is above this multiple of the allowed one.
  double goal;
  detail::Random& random;
  detail::PassCounter& passes;

  [[nodiscard]] Index size() const { return set.size(); }
  [[nodiscard]] double violation(const Point& at) const {
    return detail::worst_violation(penalty, at.beta, at.gradient);
  }
  [[nodiscard]] bool interrupted() const { return passes.cancelled || passes.used >= passes.limit; }

  /// Call before each pass, with its estimated cost. False means stop.
  [[nodiscard]] bool next_pass(double nanoseconds) {
    const double worst = detail::worst_violation(penalty, point.beta, point.gradient, goal);
    if (worst <= goal || worst == infinity) return false;
    passes.poll(nanoseconds);
    if (interrupted()) return false;
    ++passes.used;
    return true;
  }

  /// objective(to) - objective(from).
  [[nodiscard]] QUADNET_OUTLINE double change(const Point& from, const Point& to) const {
    double sum = 0;
    for (Index t = 0; t < size(); ++t) {
      sum += penalty[t].value(to.beta[t]) - penalty[t].value(from.beta[t]) -
             (from.gradient[t] + to.gradient[t]) / 2 * (to.beta[t] - from.beta[t]);
    }
    return sum;
  }

  /// Moves to `beta` if that lowers the objective.
  bool try_point(Eigen::VectorXd beta) {
    Eigen::VectorXd gradient =
        detail::difference(point.gradient, set.multiply(detail::difference(beta, point.beta)));
    Point next{std::move(beta), std::move(gradient)};
    const bool lower = change(point, next) < 0;
    if (lower) point = std::move(next);
    return lower;
  }

  /// The exact line search along d, as far as the first kink or bound. d is 0 where beta is.
  bool search_along(const Eigen::VectorXd& d) {
    const Eigen::VectorXd product = set.multiply(d);
    double slope = 0;
    double curvature = d.dot(product);
    for (Index t = 0; t < size(); ++t) {
      slope += d[t] * penalty[t].net_pull(point.beta[t], point.gradient[t]);
      curvature += penalty[t].l2 * d[t] * d[t];
    }
    if (!(slope > 0)) return false;
    double length = slope / std::max(curvature, set.roundoff() * d.squaredNorm());
    detail::advance(penalty, d, length, point.beta);
    point.gradient -= length * product;
    return true;
  }
};

/// What joins the working set when a term violates its KKT condition.
enum class Admission {
  /// The strongest violators, so that the set grows geometrically.
  strongest,
  /// The whole block of each of the strongest: all products of its first feature.
  blocks,
  everything,
};

template <Backend B>
class Solver {
 public:
  Solver() = default;
  Solver(const Solver&) = default;
  Solver(Solver&&) noexcept = default;
  Solver& operator=(const Solver&) = default;
  Solver& operator=(Solver&&) noexcept = default;
  virtual ~Solver() = default;

  /// Each path runs on a copy of its own, which may remember things from fit to fit.
  [[nodiscard]] virtual std::unique_ptr<Solver> clone() const = 0;

  [[nodiscard]] virtual Admission admission() const { return Admission::strongest; }

  /// Called when the set, its weights or the penalties have changed: the time to complete a Gram
  /// matrix. `fits_ahead` more fits will follow on this set.
  virtual void prepare(WorkingSet<B>& /*set*/, std::span<const TermPenalty> /*penalty*/,
                       Index /*fits_ahead*/) {}

  virtual void minimize(Subproblem<B>& problem) = 0;
};

/// Gives a solver its `clone`.
template <Backend B, class Derived>
class CopyableSolver : public Solver<B> {
 public:
  [[nodiscard]] std::unique_ptr<Solver<B>> clone() const override {
    return std::make_unique<Derived>(static_cast<const Derived&>(*this));
  }
};

/// The order of coordinates or blocks. A random one is drawn anew as the descent goes on.
enum class Order { cyclic, random };

}  // namespace quadnet
