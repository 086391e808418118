// Decides which terms join the working set, and when no more need to.
#pragma once

#include <algorithm>
#include <vector>

#include "quadnet/design/screen.hpp"
#include "quadnet/solvers/estimate.hpp"

namespace quadnet::detail {

/// Throws `TooLarge` if a working set of this size cannot fit.
template <Backend B>
void require_terms(const Design<B>& design, Index count) {
  constexpr double bytes_per_term = 400;
  if (count < 10'000) return;
  together(design.backend().communicator(), [&] {
    require_memory(bytes_per_term * real(count),
                   "a working set of " + std::to_string(count) + " terms");
  });
}

template <Backend B>
class Gatekeeper {
 public:
  Gatekeeper(const Design<B>& design, const Gains<B>& gains, WorkingSet<B>& set)
      : design_(design), set_(set), screen_(design, gains) {}

  void set_policy(Admission policy) { policy_ = policy; }
  void expect_dense(bool ridge_is_strong) { strong_ridge_ = ridge_is_strong; }
  /// How many pairs are outside the working set.
  [[nodiscard]] Index outside() const { return screen_.unknown(); }

  /// Adds these pairs, and whatever the policy ties to them.
  void admit(std::vector<Pair> pairs) {
    if (outside() == 0) return;
    sort_pairs(pairs);
    if (policy_ == Admission::blocks || policy_ == Admission::everything) pairs = whole_rows(pairs);
    screen_.set_aside(pairs);
    if (pairs.empty()) return;
    require_terms(design_, screen_.known());
    set_.add(design_.describe(pairs));
  }

  /// Adds the violators. Growing a Gram matrix by a few terms costs about as much as by a batch, so
  /// the terms that are next in line come along.
  void admit(const Candidates& found, double above = 1) {
    const Index needed = found.count_above(above);
    const Index wanted = tall() ? std::max(round_up(needed, 3), tall_batch())
                                : std::max(needed + std::min(needed / 4, batch), batch);
    const Index count =
        std::min(policy_ == Admission::blocks || needed == 0 ? needed : wanted, most_);
    // Products with a third of all terms are matrix products already: the rest come free.
    const bool crowded = count > 0 && has_products() &&
                         set_.size() + count > std::max<Index>(10'000, design_.layout().size() / 3);
    // And screening a handful of terms costs more than their Gram matrix.
    const double terms = real(design_.layout().size());
    const bool few = count > 0 && terms * terms * (design_.rows() + 200) < 2e6;
    if (crowded || few) policy_ = Admission::everything;
    admit(found.strongest(count));
    left_out_ = outside() == 0                     ? 0
                : count < std::ssize(found.list()) ? found.list()[count].ratio
                                                   : found.floor();
  }

  /// Sends the terms that have fallen idle back outside, once they are most of the working set.
  /// Beside a fine Gram matrix they cost less than building it again.
  /// `coefficients` are the caller's vectors whose terms must stay; they are shortened to match.
  void evict(Estimate<B>& estimate, std::initializer_list<Eigen::VectorXd*> coefficients) {
    const Index active = count_non_zeros(estimate.point().beta);
    const bool just_grown = estimate.point().beta.size() < set_.size();  // by a warm start
    if (policy_ != Admission::strongest || just_grown || set_.has_fine_gram() ||
        set_.size() < std::max(2 * active + 8 * batch, next_eviction_))
      return;
    std::vector<Index> kept;
    std::vector<Pair> idle;
    for (const Index t : set_.by_pair()) {
      bool used = set_.terms()[t].penalty_factor == 0 || estimate.uses(t) || screen_.uses(t);
      for (const Eigen::VectorXd* beta : coefficients) used = used || is_active(*beta, t);
      used ? kept.push_back(t) : idle.push_back(set_.terms()[t].column.pair);
    }
    for (Eigen::VectorXd* beta : coefficients) *beta = pick(padded(*beta, set_.size()), kept);
    estimate.keep(kept);
    screen_.keep(kept, set_.size());
    set_.keep(kept);
    screen_.take_back(idle);
    next_eviction_ = set_.size() * 3 / 2;
  }

  /// The largest ratio that the last admission left outside.
  [[nodiscard]] double left_out() const { return left_out_; }

  /// Whether the time goes on sweeps and on each term that joins.
  [[nodiscard]] bool tall() const {
    return design_.tall_for(set_.size()) && outside() > 0 && screen_.remembers();
  }

  /// Whether the remembered sweeps suggest that more than `count` terms violate at `beta`.
  [[nodiscard]] bool expects_more_than(Index count, const Eigen::VectorXd& beta,
                                       const std::array<double, 2>& threshold) {
    return screen_.bound(screen_.blend(beta), 0, {threshold, 1, count, true}).gave_up();
  }

  /// Adds the terms that are expected to violate at `beta`, before any work is done there.
  void anticipate(const Eigen::VectorXd& beta, const std::array<double, 2>& threshold) {
    left_out_ = 0;
    rounds_ = 0;
    if (outside() == 0) return;
    size_up(beta);
    if (!screen_.remembers()) {
      admit(latest_,
            std::min(threshold[0] / latest_threshold_[0], threshold[1] / latest_threshold_[1]));
      return;
    }
    const double margin = 0.98;
    const auto blend = screen_.blend(beta);
    if (dot(blend.remainder, blend.remainder) > 0.09 * dot(beta, beta))
      return;  // far from all sweeps, as a warm start is
    Candidates found = screen_.bound(blend, 0, {threshold, 0.9, most_ + 1});
    const bool short_list = !found.list().empty() && std::ssize(found.list()) < batch;
    if (found.worst() > margin && short_list)
      found = screen_.bound(blend, 0, {threshold, 0.3, batch});
    admit(found, found.worst() > 1 || !short_list ? 1 : margin);
  }

  /// Upper bounds for the terms outside, in the cheapest way that settles whether any violates.
  [[nodiscard]] Candidates verify(Estimate<B>& estimate, const std::array<double, 2>& threshold,
                                  double floor) {
    if (outside() == 0) return Candidates({.floor = 0});
    ++rounds_;
    size_up(estimate.point().beta);
    const Query query{threshold, screen_.remembers() ? floor : 0.5, most_ + 1};
    if (!design_.response().quadratic() || !screen_.remembers()) return rank(estimate, query);

    const Costs costs = design_.backend().costs();
    const double terms = real(design_.layout().size());
    const double sweep_cost = design_.sweep_cost();
    if (set_.multiply_cost() / 2 + 0.5 * terms > 0.25 * sweep_cost) return rank(estimate, query);
    if (estimate.swept() || screen_.swept_last_at(estimate.point().beta))
      return rank(estimate, query);
    const auto blend = screen_.blend(estimate.point().beta);
    const double distance = set_.norm(blend.remainder);
    const bool hopeless = scaled() && distance > 0.7 * lowest(query);
    if (hopeless) return rank(estimate, query);

    const auto affordable =
        static_cast<Index>(0.15 * sweep_cost / (design_.rows() * costs.listed + 100));
    Candidates suspects = screen_.bound(blend, distance, {threshold, floor, affordable + 1, true});
    if (suspects.worst() <= 1) return suspects;
    if (suspects.floor() > floor) return rank(estimate, query);
    checked_ += set_.pass_cost() / 2 + real(suspects.list().size()) * design_.rows() * costs.listed;
    if (checked_ > 2 * sweep_cost) return rank(estimate, query);
    return screen_.check(suspects.strongest(affordable + 1), blend,
                         change(blend.remainder, distance, query), query);
  }

  /// Bounds from a sweep at this very point, which is made unless it is the one last remembered.
  [[nodiscard]] Candidates rank(Estimate<B>& estimate, const Query& query) {
    if (screen_.swept_last_at(estimate.point().beta)) return screen_.bound({{1}}, 0, query);
    latest_threshold_ = query.threshold;
    checked_ = 0;
    const double max_error = scaled() ? 0.01 * lowest(query) : 0;
    return latest_ = screen_.sweep(estimate.residual(max_error), estimate.point().beta, query);
  }

 private:
  static constexpr Index batch = 16;

  [[nodiscard]] bool scaled() const { return design_.settings().scaling != Scaling::none; }
  [[nodiscard]] bool has_products() const { return design_.layout().rows() > 1; }
  /// Without products, each batch reads a feature from memory for every term of the set.
  [[nodiscard]] Index tall_batch() const { return has_products() ? 12 : 33; }

  [[nodiscard]] double lowest(const Query& query) const {
    return has_products() ? std::min(query.threshold[0], query.threshold[1]) : query.threshold[0];
  }

  /// Z d, whose norm is at most `distance`. On a tall table d is mostly in the terms that have just
  /// entered, so the others are not read, and count as error.
  [[nodiscard]] Residual<B> change(const Eigen::VectorXd& d, double distance, const Query& query) {
    const bool trims = tall() && set_.has_gram() && scaled();
    const double least = trims ? 0.2 * lowest(query) / std::sqrt(real(set_.size())) : 0;
    Eigen::VectorXd part = padded(d, d.size());
    for (Index t = 0; t < d.size(); ++t) part[t] = std::abs(d[t]) < least ? 0 : d[t];
    const double error = set_.norm(difference(d, part)) + set_.forward_error() * l1_norm(part);
    return {set_.weighted_forward(part), distance + error, error};
  }

  /// Sets how many terms may join at once: as many as are active, and far more where, under a
  /// strong ridge, nearly all that joined have stayed active, which is the sign of a dense
  /// solution. A fit that drags on grows the set geometrically in any case.
  void size_up(const Eigen::VectorXd& beta) {
    const Index active = count_non_zeros(beta);
    const Index flat = screen_.known() - set_.size();
    const bool dense = strong_ridge_ && 10 * active > 7 * set_.size();
    most_ = policy_ == Admission::blocks
                ? std::max<Index>(4, (set_.size() + flat) * 4 / design_.layout().positions())
                : std::max({2 * batch, dense ? 16 * active : active,
                            rounds_ > 8 ? set_.size() / 2 + flat : 0});
  }

  [[nodiscard]] std::vector<Pair> whole_rows(const std::vector<Pair>& pairs) const {
    const TermLayout& layout = design_.layout();
    std::vector<Pair> all;
    if (policy_ == Admission::everything) require_terms(design_, layout.size());
    std::vector<char> wanted(layout.rows(), policy_ == Admission::everything ? 1 : 0);
    for (const Pair pair : pairs) wanted[pair.j] = 1;
    for (std::int32_t j = 0; j < layout.rows(); ++j) {
      if (wanted[j] == 0) continue;
      for (Index k = std::max<Index>(1, layout.row_begin(j)); k < layout.row_end(j); ++k) {
        all.push_back({j, static_cast<std::int32_t>(k)});
      }
    }
    return all;
  }

  const Design<B>& design_;
  WorkingSet<B>& set_;
  Screen<B> screen_;
  Admission policy_ = Admission::strongest;
  Index most_ = 2 * batch;
  double left_out_ = 0;
  bool strong_ridge_ = false;
  Index next_eviction_ = 0;
  /// The screenings of the current fit.
  Index rounds_ = 0;
  /// Nanoseconds spent on listed checks since the last sweep.
  double checked_ = 0;
  /// The last sweep's answer: all there is to go by when sweeps are too large to remember.
  Candidates latest_;
  std::array<double, 2> latest_threshold_{1, 1};
};

}  // namespace quadnet::detail
