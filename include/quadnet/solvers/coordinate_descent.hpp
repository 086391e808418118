// Coordinate descent: each coefficient in turn goes to its exact minimizer,
//   b_t <- ST(H_tt b_t + g_t, l1) / (H_tt + l2).
//
//   auto fit = quadnet::fit(problem, quadnet::CoordinateDescent<Backend>(), {.l1 = 0.1});
//
// It runs on the rows, forming products on the fly, or on the working set's Gram matrix. A backend
// that cannot descend on the rows takes the Gram matrix, and FISTA where that does not fit.
#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "quadnet/solvers/anderson.hpp"
#include "quadnet/solvers/proximal_gradient.hpp"

namespace quadnet {

struct DescentOptions {
  /// Cyclic order can stall on correlated features.
  Order order = Order::random;
  bool working_set = true;
  bool anderson = true;
  /// Descend on the Gram matrix wherever it fits.
  bool gram = false;
};

namespace detail {

struct NoFallback {};

/// What stands in for descent without a Gram matrix. It is compiled only where it can be needed.
template <Backend B>
using Fallback = std::conditional_t<DescendsOnRows<B>, NoFallback, Fista<B>>;

/// The epochs of one subproblem. It uses the Gram matrix whenever the set has one.
template <Backend B>
class Descent {
 public:
  /// `skips` lets terms sit an epoch out.
  Descent(Subproblem<B>& problem, bool skips)
      : problem_(problem), skips_(skips), order_(problem.size()) {
    std::iota(order_.data(), order_.data() + order_.size(), 0);
  }

  [[nodiscard]] double epoch_cost() const {
    return problem_.set.has_gram() ? problem_.set.gram_epoch_cost() : problem_.set.row_epoch_cost();
  }

  /// Runs one epoch, unless it is time to stop. A random order holds until the next.
  bool epoch(Order order) {
    if (!problem_.next_pass(epoch_cost())) return false;
    run(order);
    return true;
  }

  /// What an epoch achieved, in shuffled epochs, and its estimated nanoseconds.
  struct Work {
    double epochs, cost;
  };

  /// As a random `epoch`, but a Gram matrix that can choose the terms itself does so.
  std::optional<Work> best_epoch() {
    if (!problem_.next_pass(epoch_cost())) return std::nullopt;
    if constexpr (DescendsGreedily<typename B::Gram>) {
      const WorkingSet<B>& set = problem_.set;
      const Index steps = set.has_gram()
                              ? set.gram().descend_greedily(over({}), 0.95 * problem_.goal,
                                                            std::max<Index>(256, set.size()),
                                                            problem_.point.gradient)
                              : 0;
      const double share = real(steps) / real(set.size());
      // Measured on paths: a greedy step does the work of 4 to 10 shuffled ones.
      if (steps > 0) return Work{7 * share, 1.5 * share * epoch_cost()};
    }
    run(Order::random);
    return Work{1, epoch_cost()};
  }

  /// Up to `steps` steps on the Gram matrix, each on the term that violates most. Among nearly
  /// equal terms an epoch lets many in that must leave again; this lets in the right one.
  bool greediest_steps(Index steps) {
    if (!problem_.next_pass(epoch_cost())) return false;
    for (Index step = 0; step < steps; ++step) {
      std::int32_t worst = 0;
      double most = 0;
      for (std::int32_t t = 0; t < problem_.size(); ++t) {
        if (violation(t) > most) most = violation(worst = t);
      }
      if (most <= problem_.goal) break;
      problem_.set.gram().descend(over({&worst, 1}), problem_.point.gradient);
    }
    return true;
  }

 private:
  [[nodiscard]] double violation(Index t) const {
    const TermPenalty& penalty = problem_.penalty[t];
    return penalty.descent(problem_.point.beta[t], problem_.point.gradient[t]) * penalty.strictness;
  }

  [[nodiscard]] Epoch over(std::span<const std::int32_t> terms) const {
    return {terms,
            problem_.penalty,
            {problem_.set.diagonal().data(), order_.size()},
            {problem_.point.beta.data(), order_.size()}};
  }

  void run(Order order) {
    if (order == Order::random) problem_.random.shuffle(std::span(order_));
    const Epoch epoch = over(skips_ ? awake() : order_);
    const WorkingSet<B>& set = problem_.set;
    Eigen::VectorXd& gradient = problem_.point.gradient;
    if (set.has_gram()) {
      set.gram().descend(epoch, gradient);
    } else if constexpr (DescendsOnRows<B>) {
      set.backend().descend(set.precision(), set.weights(), set.products().columns(), epoch,
                            gradient, change_);
      add_multiple(gradient, -1, set.products().sums(set.backend(), set.precision(), change_));
    }
  }

  /// Zeros that meet their condition sit the epoch out and, where a step is dear, so do the terms
  /// that are well within their tolerance.
  [[nodiscard]] std::span<std::int32_t> awake() {
    const bool dear = epoch_cost() >= 100 * real(problem_.size());
    const Point& point = problem_.point;
    awake_.resize(order_.size());
    std::size_t count = 0;
    for (const std::int32_t t : order_) {
      awake_[count] = t;
      const double excess = std::abs(point.gradient[t]) - problem_.penalty[t].l1;
      const double stirs =
          dear ? violation(t) - 0.2 * problem_.goal : std::max(excess, std::abs(point.beta[t]));
      count += stirs > 0 ? 1 : 0;
    }
    return std::span(awake_).first(count);
  }

  Subproblem<B>& problem_;
  bool skips_;
  std::vector<std::int32_t> order_, awake_;
  typename B::Vector change_;
};

}  // namespace detail

template <Backend B>
class CoordinateDescent : public CopyableSolver<B, CoordinateDescent<B>> {
 public:
  explicit CoordinateDescent(DescentOptions options = {}) : options_(options) {}

  [[nodiscard]] Admission admission() const override {
    return options_.working_set ? Admission::strongest : Admission::everything;
  }

  void prepare(WorkingSet<B>& set, std::span<const TermPenalty> /*penalty*/,
               Index /*fits_ahead*/) override {
    if ((options_.gram || !DescendsOnRows<B>)&&set.gram_fits()) set.complete_gram();
  }

  void minimize(Subproblem<B>& problem) override {
    if constexpr (!DescendsOnRows<B>) {
      if (!problem.set.has_gram()) return fallback_.minimize(problem);
    }
    detail::Descent<B> descent(problem, options_.working_set);
    detail::Anderson anderson(options_.anderson);
    // Extrapolation needs the same map several times over, so an order lasts for one series.
    while (descent.epoch(anderson.fresh() ? options_.order : Order::cyclic))
      anderson.update(problem);
  }

 private:
  DescentOptions options_;
  detail::Fallback<B> fallback_;
};

}  // namespace quadnet
