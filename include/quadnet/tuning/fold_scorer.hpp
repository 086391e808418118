// Scores batches of penalties on the same folds. Folds run side by side, on one thread each; every
// fold's fits depend on that fold alone, so the number of threads changes nothing.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <span>
#include <vector>

#include "quadnet/model/tuning.hpp"
#include "quadnet/solvers/path.hpp"
#include "quadnet/tuning/fold_fitter.hpp"
#include "quadnet/tuning/folds.hpp"
#include "quadnet/tuning/score.hpp"

namespace quadnet::detail {

template <Backend B>
class FoldScorer {
 public:
  FoldScorer(const Problem<B>& problem, const Solver<B>& solver, const FoldOptions& folds,
             Score score, const FitOptions& options)
      : shared_{problem, solver, options},
        score_(std::move(score)),
        local_rows_(problem.y().size()),
        y_(everyones(problem.y())),
        weights_(everyones(problem.settings().weights.size() > 0
                               ? problem.settings().weights
                               : Eigen::VectorXd::Ones(local_rows_))),
        folds_(everyones(folds), y_, weights_) {
    require(score_.of != nullptr, "the score has no function");
    require(score_.name != "auc" || problem.settings().family == Family::binomial,
            "the auc score needs the binomial family");
    const auto counts = gather(communicator(), std::span<const Index>(&local_rows_, 1));
    first_row_ = std::accumulate(counts.begin(), counts.begin() + communicator().rank(), Index{0});
    for (Index repeat = 0; repeat < folds_.repeats(); ++repeat) add_repeat(repeat);
    plan_resources();
  }

  [[nodiscard]] Index folds() const { return std::ssize(fitters_); }
  [[nodiscard]] bool resident() const { return shared_.resident; }
  [[nodiscard]] bool cancelled() const { return cancelled_; }
  /// The most points of a path in a batch, whose predictions are held together.
  [[nodiscard]] Index batch_limit() const {
    return std::max<Index>(8, 16'000'000 / (y_.size() * folds_.repeats()));
  }
  void expect(Index candidates) { progress_.total = candidates * folds(); }
  void restart() {
    for (FoldFitter<B>& fitter : fitters_) fitter.restart();
  }
  void adopt(Index candidate) {
    for (FoldFitter<B>& fitter : fitters_) fitter.adopt(candidate);
  }

  /// If cancelled, the scores of the first few: those that every fold has finished.
  [[nodiscard]] std::vector<Scored> score(std::span<const Penalties> candidates, WarmStart start) {
    const Index count = std::ssize(candidates);
    eta_.assign(folds_.repeats(), Eigen::MatrixXd::Zero(y_.size(), count));
    std::vector<std::vector<Stop>> stops(folds());
    parallel_for(folds(), workers_, [&](Index f) {
      if (cancelled_) return;
      try {
        stops[f] = fitters_[f].run(candidates, start,
                                   eta_[repeat_of_[f]].middleRows(first_row_, local_rows_),
                                   [&](bool finished) { return keep_going(finished); });
      } catch (...) {
        cancelled_ = true;  // the other folds need not finish
        throw;
      }
    });
    for (Eigen::MatrixXd& eta : eta_)
      communicator().sum({eta.data(), static_cast<std::size_t>(eta.size())});
    Index finished = count;
    for (const auto& fold : stops) finished = std::min(finished, std::ssize(fold));
    std::vector<Scored> scores(finished);
    together(communicator(), [&] {
      for (Index c = 0; c < finished; ++c) {
        scores[c] = summarize(c, candidates[c]);
        for (const auto& fold : stops) scores[c].unconverged += fold[c] == Stop::converged ? 0 : 1;
      }
    });
    return scores;
  }

  /// The local rows' predictions for a candidate of the last batch. A row of weight 0 is in no
  /// fold, and gets the prediction of eta = 0.
  [[nodiscard]] Eigen::MatrixXd predictions(Index candidate) const {
    Eigen::MatrixXd predicted(local_rows_, folds_.repeats());
    for (Index repeat = 0; repeat < predicted.cols(); ++repeat) {
      for (Index i = 0; i < local_rows_; ++i) {
        predicted(i, repeat) = loss().mean(eta_[repeat](first_row_ + i, candidate));
      }
    }
    return predicted;
  }

  /// Mixes the response, the weights and the folds into `seed`.
  [[nodiscard]] std::uint64_t digest(std::uint64_t seed) const {
    const auto mix = [&](std::uint64_t value) { seed = Random(seed ^ value).next(); };
    for (const char letter : score_.name) mix(static_cast<std::uint64_t>(letter));
    for (Index i = 0; i < y_.size(); ++i) {
      mix(std::bit_cast<std::uint64_t>(y_[i]));
      mix(std::bit_cast<std::uint64_t>(weights_[i]));
      for (Index r = 0; r < folds_.repeats(); ++r) mix(static_cast<std::uint64_t>(folds_.of(r)[i]));
    }
    return seed;
  }

 private:
  /// Some rows, ready to be scored.
  struct Sample {
    std::vector<Index> rows;
    HeldOut held_out;
  };

  [[nodiscard]] decltype(auto) communicator() const {
    return shared_.problem.backend().communicator();
  }
  [[nodiscard]] Loss loss() const { return {shared_.problem.settings().family}; }

  [[nodiscard]] Eigen::VectorXd everyones(const Eigen::VectorXd& mine) const {
    return to_eigen(gather(communicator(), std::span(mine.data(), mine.size())));
  }

  [[nodiscard]] FoldOptions everyones(FoldOptions options) const {
    options.stratify = options.stratify.value_or(loss().family == Family::binomial);
    options.groups = gather(communicator(), std::span<const Index>(options.groups));
    for (auto& labels : options.labels)
      labels = gather(communicator(), std::span<const Index>(labels));
    return options;
  }

  [[nodiscard]] Sample sample(std::vector<Index> rows) const {
    const Eigen::ArrayXd y = pick(y_, rows);
    const Eigen::ArrayXd weights = pick(weights_, rows);
    return {std::move(rows), {y, y, y, weights / weights.sum(), loss().family}};
  }

  void add_repeat(Index repeat) {
    const std::vector<Index>& labels = folds_.of(repeat);
    std::vector<std::vector<Index>> rows(folds_.count(repeat));
    std::vector<Index> all;
    for (Index i = 0; i < y_.size(); ++i) {
      if (labels[i] < 0) continue;
      rows[labels[i]].push_back(i);
      all.push_back(i);
    }
    if (repeat == 0) pooled_ = sample(std::move(all));
    for (Index fold = 0; fold < folds_.count(repeat); ++fold) {
      fitters_.emplace_back(shared_, std::span(labels).subspan(first_row_, local_rows_), fold);
      samples_.push_back(sample(std::move(rows[fold])));
      repeat_of_.push_back(repeat);
    }
  }

  /// A running fold holds its rows, a few sweeps and a Gram matrix. Folds stay resident only if all
  /// of them together are small, and run one at a time, on all threads, if memory is short.
  void plan_resources() {
    const B& backend = shared_.problem.backend();
    const double rows = shared_.problem.design().rows();
    const double terms = real(shared_.problem.design().layout().size());
    const double gram = std::min(terms, 2 * real(y_.size()));
    const double bytes = 12 * rows * real(backend.table().features()) +
                         16 * std::min(terms, real(Gains<B>::max_stored)) +
                         std::min(4 * gram * gram, backend.gram_budget());
    const double share = 1e8 / real(folds());
    shared_.resident = bytes < share;
    shared_.gram_bytes = share;
    const double room = std::max(1.0, memory_limit() / 3 / bytes);
    workers_ = static_cast<int>(std::min({real(backend.concurrency()), real(folds()), room}));
    shared_.threads = workers_ == 1 ? backend.threads() : 1;
  }

  bool keep_going(bool finished) {
    if (!shared_.options.progress && communicator().size() == 1) return !cancelled_;
    const std::scoped_lock lock(progress_guard_);
    progress_.done += finished ? 1 : 0;
    if (!cancelled_ && !report_progress(communicator(), shared_.options.progress, progress_))
      cancelled_ = true;
    return !cancelled_;
  }

  const HeldOut& filled(Sample& sample, Index repeat, Index candidate) const {
    for (Index i = 0; i < std::ssize(sample.rows); ++i) {
      const double eta = eta_[repeat](sample.rows[i], candidate);
      sample.held_out.linear_predictor[i] = eta;
      sample.held_out.prediction[i] = loss().mean(eta);
    }
    return sample.held_out;
  }

  [[nodiscard]] Scored summarize(Index candidate, const Penalties& penalties) {
    Scored scored{penalties.l1, penalties.l2};
    const double repeats = real(folds_.repeats());
    for (Index repeat = 0; repeat < folds_.repeats(); ++repeat) {
      const HeldOut& pooled = filled(pooled_, repeat, candidate);
      scored.score += score_.of(pooled) / repeats;
      scored.r2 += r_squared(pooled) / repeats;
    }
    Eigen::ArrayXd by_fold(folds());
    for (Index f = 0; f < folds(); ++f)
      by_fold[f] = score_.of(filled(samples_[f], repeat_of_[f], candidate));
    const double deviation =
        (by_fold - by_fold.mean()).matrix().stableNorm() / std::sqrt(real(folds() - 1));
    scored.error = deviation / std::sqrt(real(folds()) / repeats);
    return scored;
  }

  typename FoldFitter<B>::Shared shared_;
  Score score_;
  Index local_rows_;
  Index first_row_ = 0;
  /// Of all processes' rows.
  Eigen::VectorXd y_, weights_;
  Folds folds_;

  std::vector<FoldFitter<B>> fitters_;
  std::vector<Sample> samples_;
  std::vector<Index> repeat_of_;
  Sample pooled_;
  /// For each repeat, the last batch's linear predictors.
  std::vector<Eigen::MatrixXd> eta_;

  int workers_ = 1;
  Progress progress_;
  std::mutex progress_guard_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace quadnet::detail
