// The default solver, which picks a method for each fit by its estimated cost:
//
//   dense solution, strong ridge     conjugate gradients on the dual
//   rows outnumber the working set   greedy (on a GPU, shuffled) descent on the Gram matrix
//   otherwise                        shuffled descent on the rows, or FISTA without it
//   descent crawls                   Cholesky steps on the support between its epochs
//   ... with few rows for its terms  Newton's method on the dual
//
// Where the number of epochs cannot be known, it rents before it buys: it pays for a Gram matrix or
// a factorization once the epochs that they would have spared have cost as much.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "quadnet/solvers/coordinate_descent.hpp"
#include "quadnet/solvers/dual_cg.hpp"
#include "quadnet/solvers/dual_newton.hpp"
#include "quadnet/solvers/spectral_gradient.hpp"
#include "quadnet/solvers/support_newton.hpp"

namespace quadnet {

template <Backend B>
class Automatic : public CopyableSolver<B, Automatic<B>> {
 public:
  void prepare(WorkingSet<B>& set, std::span<const TermPenalty> penalty,
               Index fits_ahead) override {
    ridge_ = infinity;
    lasso_ = true;
    for (const TermPenalty& p : penalty) {
      ridge_ = std::min(ridge_, p.l2);
      lasso_ = lasso_ && p.l2 < least_ridge;
    }
    wide_ = wide_ && !lasso_ && dual_cost(set) < infinity;
    if (wide_) return;
    const double multiply = 2 * set.pass_cost();
    const double on_rows = epochs_ * (DescendsOnRows<B> ? set.row_epoch_cost() : 10 * multiply);
    const double by_products = epochs_ * effort_ * multiply;
    method_ = on_rows < by_products ? rows : products;
    // A Gram matrix also spares the passes over the rows that certify a fit.
    const double certificate = set.constant() ? 3 * multiply : 0;
    spared_ = std::min(on_rows, by_products) / std::max(epochs_, 1e-3) - set.gram_epoch_cost();
    const double saving = epochs_ * spared_ + certificate;
    const double advance =
        saving * detail::real(1 + (set.constant() ? std::min<Index>(fits_ahead, 3) : 0));
    credit_ = (fits_ahead > 0 ? credit_ : credit_ / 2) + (saving > 0 ? certificate : 0);
    // Where products fail, terms are correlated and epochs will only grow, so the matrix would be
    // bought later anyway. Its debt must not hold it back.
    if (method_ == rows) credit_ = std::max(credit_, 0.0);
    if (saving > 0 && set.gram_fits() && set.gram_cost() <= credit_ + advance) {
      method_ = gram;
      credit_ = std::min(credit_ - set.gram_cost(), saving);
      set.complete_gram();
    }
    const double on_gram =
        set.gram_fits() ? set.gram_cost() + epochs_ * set.gram_epoch_cost() : infinity;
    patience_ = static_cast<Index>(std::min(3 * on_rows + 100 * multiply, on_gram) / multiply) + 5;
  }

  void minimize(Subproblem<B>& problem) override {
    WorkingSet<B>& set = problem.set;
    if (wide_ && by_dual_newton(problem)) return;
    if (method_ == products && by_products(problem)) return;
    if (set.gram_fits() && set.gram_cost() < credit_) buy_gram(set);
    if constexpr (!DescendsOnRows<B>) {
      if (!set.has_gram() && !set.gram_fits()) return fallback_.minimize(problem);
      if (!set.has_gram()) buy_gram(set);
    }
    descend(problem);
  }

 private:
  enum Method { gram, rows, products };
  /// The dual needs this much.
  static constexpr double least_ridge = 1e-10;

  /// Infinite where Newton's method on the dual cannot be used.
  [[nodiscard]] double dual_cost(const WorkingSet<B>& set) const {
    const double n = rows_of(set);
    const double terms = detail::real(set.size());
    const bool usable = detail::RowsOnHost<B> && (lasso_ || ridge_ >= least_ridge) && terms > n &&
                        8 * n * (4 * n + 2 * terms) <= set.backend().gram_budget();
    return usable ? detail::dual_newton_cost(n, terms) : infinity;
  }

  /// False if descent must take over.
  bool by_dual_newton(Subproblem<B>& problem) {
    if constexpr (detail::RowsOnHost<B>) {
      std::vector<TermPenalty> penalty(problem.penalty.begin(), problem.penalty.end());
      for (TermPenalty& p : penalty) p.l2 = std::max(p.l2, least_ridge);
      Subproblem<B> ridged{problem.set,  penalty,        problem.point,
                           problem.goal, problem.random, problem.passes};
      detail::dual_newton(ridged);
      if (!lasso_ || problem.change(problem.point, ridged.point) < 0) problem.point = ridged.point;
    }
    const bool solved = problem.violation(problem.point) <= problem.goal;
    wide_ = solved && !lasso_ &&
            (fills_rows(problem.set, support(problem)) ||
             detail::real(problem.size()) > 4 * rows_of(problem.set));
    return solved || problem.interrupted();
  }

  /// False if descent must take over.
  bool by_products(Subproblem<B>& problem) {
    const Index before = problem.passes.used;
    if (ridge_ >= detail::strong_ridge) {
      detail::dual_conjugate_gradients(problem, patience_);
    } else {
      detail::spectral_gradient(problem, patience_);
    }
    const double passes = detail::real(problem.passes.used - before);
    if (problem.violation(problem.point) > problem.goal && !problem.interrupted()) {
      effort_ = std::max(2 * effort_, 2 * passes / epochs_);
      credit_ += passes * 2 * problem.set.pass_cost();
      return false;
    }
    learn(passes / effort_);
    credit_ += std::max(0.0, passes / effort_ * spared_);
    return true;
  }

  /// The estimate falls slowly: a fit's later rounds are short, and say little about the next fit.
  void learn(double epochs) { epochs_ += (epochs > epochs_ ? 0.5 : 0.15) * (epochs - epochs_); }

  void buy_gram(WorkingSet<B>& set) {
    credit_ = std::min(0.0, credit_);
    set.complete_gram();
  }

  static double support(const Subproblem<B>& problem) {
    return detail::real(detail::count_non_zeros(problem.point.beta));
  }

  static double rows_of(const WorkingSet<B>& set) {
    return detail::real(set.backend().table().rows());
  }

  /// A lasso needs no more terms than rows. The dual, with a trace of a ridge, sheds a great excess
  /// at once, where steps on the support would take them out one by one.
  [[nodiscard]] bool fills_rows(const WorkingSet<B>& set, double active) const {
    return active > (lasso_ ? std::max(2 * rows_of(set), 400.0) : rows_of(set) / 2);
  }

  void descend(Subproblem<B>& problem) {
    WorkingSet<B>& set = problem.set;
    detail::Descent<B> descent(problem, true);
    const bool needs_double = ridge_ < 1e-4 && !set.in_double();
    if (std::exchange(collinear_, false) && set.has_gram() && !needs_double)
      pivot(problem, descent);
    double dual_price = dual_cost(set);
    double spent = 0;
    double epochs = 0;
    while (const auto work = descent.best_epoch()) {
      epochs += work->epochs;
      spent += work->cost;
      credit_ +=
          work->epochs *
          std::max(0.0, set.has_gram() ? spared_ : set.row_epoch_cost() - set.gram_epoch_cost());
      if (!set.has_gram() && set.gram_fits() && credit_ > set.gram_cost()) buy_gram(set);
      if (epochs < 3) continue;
      const double active = support(problem);
      const double price = detail::cholesky_cost(active) + set.gram_cost(needs_double);
      if (fills_rows(set, active) && spent > dual_price) {
        if (by_dual_newton(problem)) break;
        dual_price = infinity;
      }
      // Steps on the support come several at a time, so the dual is worth waiting for.
      if (fills_rows(set, active) && dual_price < 3 * price) continue;
      if (spent < price || !set.gram_fits(needs_double)) continue;
      if (problem.violation(problem.point) <= problem.goal) break;
      if (needs_double) set.use_double();
      buy_gram(set);
      if (needs_double) return;  // for a gradient in double too
      spent = std::min(0.0, price - pivot(problem, descent));
    }
    if (epochs > 0) learn(epochs);
  }

  /// A Cholesky step, and while those are cheap, more of them between a few greedy steps: an active
  /// set method. Returns the cost of the last.
  double pivot(Subproblem<B>& problem, detail::Descent<B>& descent) {
    double cost = detail::newton_on_support(problem);
    for (int round = 0; round < 100; ++round) {
      const double size = support(problem);
      if (detail::cholesky_cost(size) > 30 * descent.epoch_cost()) break;
      if (!descent.greediest_steps(2 + static_cast<Index>(size / 8))) break;
      cost = detail::newton_on_support(problem);
      collinear_ = collinear_ || round > 1;
    }
    return cost;
  }

  /// The epochs of descent that recent fits took, and the passes by products that equal one epoch.
  double epochs_ = 10;
  double effort_ = 1;
  /// Nanoseconds that a Gram matrix has spared or would have, less what was paid for it.
  double credit_ = 0;
  /// What it spares in one epoch of the current set.
  double spared_ = 0;
  /// The least l2 of any term, and whether all have next to none.
  double ridge_ = 0;
  bool lasso_ = false;
  /// Whether the last fit needed several pivots, so that the next should start with them.
  bool collinear_ = false;
  /// Whether the next fit should start with Newton's method on the dual, as the last one ended.
  bool wide_ = false;
  Method method_ = rows;
  /// The passes after which descent takes over from another method.
  Index patience_ = 0;
  detail::Fallback<B> fallback_;
};

}  // namespace quadnet
