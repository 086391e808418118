// One fold: fits on its training rows, and predicts its held-out rows.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "quadnet/solvers/fitter.hpp"

namespace quadnet::detail {

/// Where each fit of a batch starts. Until a base has been adopted, the first fit is the base.
enum class WarmStart { from_previous, from_base };

template <Backend B>
class FoldFitter {
 public:
  struct Shared {
    const Problem<B>& problem;
    const Solver<B>& solver;
    FitOptions options;
    int threads = 1;
    /// Whether a fold keeps its copy of the rows, its working set and its Gram matrix between
    /// batches. Otherwise it keeps only its models, and a small Gram matrix.
    bool resident = false;
    /// The largest Gram matrix that it may keep without its rows.
    double gram_bytes = 0;
  };

  /// `labels` are the folds of the local rows.
  FoldFitter(const Shared& shared, std::span<const Index> labels, Index fold)
      : shared_(shared), labels_(labels), fold_(fold) {}

  /// The next fit starts from zero, though with the terms of a Gram matrix that can be kept.
  void restart() {
    release();
    base_.reset();
  }

  /// Later fits start from this fit of the last batch.
  void adopt(Index candidate) { base_ = batch_[candidate]; }

  /// Writes the held-out rows of `eta`, a column for each candidate, and returns why each fit
  /// stopped. `keep_going` is told whether a fit has just finished.
  std::vector<Stop> run(std::span<const Penalties> candidates, WarmStart start,
                        Eigen::Ref<Eigen::MatrixXd> eta,
                        const std::function<bool(bool)>& keep_going) {
    const Problem<B>& problem = shared_.problem;
    std::vector<Index> training;
    std::vector<Index> held_out;
    for (Index i = 0; i < std::ssize(labels_); ++i) {
      if (labels_[i] >= 0) (labels_[i] == fold_ ? held_out : training).push_back(i);
    }
    const bool from_base = start == WarmStart::from_base;
    // A new fitter picks a path up where the last one left it.
    bool start_due = from_base || (!fitter_ && base_);
    if (!fitter_) {
      fitter_ = std::make_unique<Fitter<B>>(problem.select(training, shared_.threads),
                                            shared_.solver, shared_.options);
      fitter_->restore_gram(std::exchange(gram_, {}));
    }
    const auto rows = problem.backend().table().select(held_out);
    const Eigen::VectorXd offset = pick(problem.settings().offset, held_out);
    std::vector<Stop> stops;
    batch_.clear();
    for (Index c = 0; c < std::ssize(candidates); ++c) {
      const Index left = std::ssize(candidates) - c;
      if (base_ && std::exchange(start_due, false))
        fitter_->start_from(*base_, from_base ? left : 1);
      Fit fit = fitter_->fit_model(candidates[c], left, [&] { return keep_going(false); });
      if (fit.stop == Stop::cancelled) break;
      const Eigen::VectorXd predicted = fit.final_model().linear_predictor(rows.matrix(), offset);
      for (Index i = 0; i < predicted.size(); ++i) eta(held_out[i], c) = predicted[i];
      stops.push_back(fit.stop);
      if (from_base) {
        if (!base_) base_ = fit.model;
        batch_.push_back(std::move(fit.model));
      } else {
        base_ = std::move(fit.model);
      }
      if (!keep_going(true)) break;
    }
    if (!shared_.resident) release();
    return stops;
  }

 private:
  void release() {
    if (fitter_) gram_ = fitter_->save_gram(shared_.gram_bytes);
    fitter_.reset();
  }

  const Shared& shared_;
  std::span<const Index> labels_;
  Index fold_;
  std::unique_ptr<Fitter<B>> fitter_;
  SavedGram gram_;
  std::optional<Model> base_;
  std::vector<Model> batch_;
};

}  // namespace quadnet::detail
