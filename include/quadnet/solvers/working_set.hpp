// The terms that a solver works on, and their Hessian H = Z' diag(h) Z. H is applied through the
// rows, or through a Gram matrix that grows with the set. h is the weights, times the loss's
// curvature outside squared loss.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "quadnet/design/design.hpp"
#include "quadnet/model/memory.hpp"

namespace quadnet {

namespace detail {

/// A fine Gram matrix that outlives its rows, for a later working set on the same problem.
struct SavedGram {
  /// Sorted.
  std::vector<Pair> pairs;
  Eigen::MatrixXd entries;
  double diagonal_error = 0;
};

}  // namespace detail

template <Backend B>
class WorkingSet {
 public:
  using Vector = typename B::Vector;

  explicit WorkingSet(const detail::Design<B>& design) : design_(design) {}

  [[nodiscard]] const B& backend() const { return design_.backend(); }
  [[nodiscard]] Index size() const { return std::ssize(terms_); }
  [[nodiscard]] std::span<const detail::Term> terms() const { return terms_; }
  [[nodiscard]] const detail::ColumnProducts& products() const { return products_; }
  /// The terms' indices, in the order of their pairs.
  [[nodiscard]] std::span<const std::int32_t> by_pair() const { return by_pair_; }

  /// The index of a pair, or -1.
  [[nodiscard]] Index find(Pair pair) const {
    const std::int32_t* end = by_pair_.data() + size();
    const std::int32_t* at =
        std::partition_point(by_pair_.data(), end, [&](Index t) { return pair_of(t) < pair; });
    return at != end && pair_of(*at) == pair ? *at : -1;
  }

  /// Appends terms that are sorted by their pairs.
  void add(std::span<const detail::Term> added) {
    const Index old = size();
    std::vector<Column> columns;
    for (const detail::Term& term : added) {
      columns.push_back(term.column);
      noise_ = std::max(noise_, term.noise);
    }
    detail::append(terms_, added.data(), std::ssize(added));
    products_.append(columns);
    by_pair_.resize(size());
    std::iota(by_pair_.data() + old, by_pair_.data() + size(), old);
    detail::merge_tail(by_pair_, old, [&](Index s, Index t) { return pair_of(s) < pair_of(t); });
    diagonal_ = detail::padded(diagonal_, size());
    set_diagonal(old);
  }

  /// Keeps the terms with these indices, which are listed by their pairs. The Gram matrix is lost.
  void keep(std::span<const Index> kept) {
    std::vector<detail::Term> terms;
    for (const Index t : kept) terms.push_back(terms_[t]);
    terms_.clear();
    diagonal_.resize(0);
    products_ = {};
    noise_ = 1;
    gram_.reset();
    add(terms);
  }

  [[nodiscard]] const Vector& weights() const {
    return newton_weights_ ? *newton_weights_ : design_.response().weights;
  }
  [[nodiscard]] const Eigen::VectorXd& diagonal() const { return diagonal_; }
  /// Whether H stays the same from one fit to the next.
  [[nodiscard]] bool constant() const { return design_.response().quadratic(); }

  void set_weights(Vector weights) {
    newton_weights_ = std::move(weights);
    set_diagonal(0);
    gram_.reset();
  }

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] bool in_double() const { return roundoff() < 1e-10; }
  /// For good, where floats are too coarse for the problem. The Gram matrix is lost.
  void use_double() {
    if (in_double()) return;
    precision_ = Precision::exact;
    gram_.reset();
  }

  [[nodiscard]] bool has_gram() const { return gram_ && gram_->size() == size(); }
  /// On a tall table a small Gram matrix is *fine*: computed in floats, but kept and used in
  /// double.
  [[nodiscard]] bool has_fine_gram() const { return has_gram() && gram_is_fine_; }
  [[nodiscard]] const typename B::Gram& gram() const { return gram_.value(); }
  [[nodiscard]] bool gram_fits(bool as_double = false) const {
    const double bytes = as_double || in_double() ? 8 : 4;
    return bytes * terms_squared() <= backend().gram_budget();
  }

  void complete_gram() {
    const bool fine = !in_double() && design_.tall_for(size()) && size() < 1000;
    if (!gram_) {
      start_gram(fine);
      diagonal_error_ = 0;
    }
    Sums rows;
    if (gram_is_fine_ && !fine) coarsen_gram(rows);
    while (gram_->size() < size()) {
      const Index first = gram_->size();
      const Index batches = (size() - first) / std::max<Index>(384, 1'000'000 / size());
      const Index end = first + (size() - first) / std::max<Index>(1, batches);
      backend().gram_rows(precision_, weights(), products_.columns().first(end), first, rows);
      for (Index t = first; t < end; ++t)
        diagonal_error_ = std::max(diagonal_error_, std::abs(rows(t - first, t) - 1));
      gram_->append(rows);
    }
  }

  /// Empty unless there is a fine Gram matrix of at most so many bytes.
  [[nodiscard]] detail::SavedGram save_gram(double bytes) const {
    if (!has_fine_gram() || 8 * terms_squared() > bytes) return {};
    detail::SavedGram saved{std::vector<Pair>(size()), gram().submatrix(by_pair_), diagonal_error_};
    for (Index i = 0; i < size(); ++i) saved.pairs[i] = pair_of(by_pair_[i]);
    return saved;
  }

  /// Takes the Gram matrix from a saved one, if that has exactly the set's terms.
  void restore_gram(const detail::SavedGram& saved) {
    if (in_double() || std::ssize(saved.pairs) != size()) return;
    Sums rows(size(), size());
    for (Index i = 0; i < size(); ++i) {
      if (pair_of(by_pair_[i]) != saved.pairs[i]) return;
      for (Index k = 0; k < size(); ++k) rows(by_pair_[i], by_pair_[k]) = saved.entries(k, i);
    }
    start_gram(true).append(rows);
    diagonal_error_ = saved.diagonal_error;
  }

  /// H d.
  [[nodiscard]] Eigen::VectorXd multiply(const Eigen::VectorXd& d) {
    if (has_gram()) return gram_->multiply(d);
    return products_.sums(backend(), precision_, weighted_forward(d));
  }

  /// diag(h) Z d, until the next product.
  [[nodiscard]] const Vector& weighted_forward(const Eigen::VectorXd& d) {
    forward(d, scratch_);
    backend().map(scratch_, detail::Product{}, scratch_, weights());
    return scratch_;
  }

  /// out = Z d, in the set's precision.
  void forward(const Eigen::VectorXd& d, Vector& out) const {
    products_.forward(backend(), precision_, d, out);
  }

  /// An upper bound on the root mean square error of `forward`, for each unit of |d|_1. A row's sum
  /// has two levels, each of at most p + 1 terms.
  [[nodiscard]] double forward_error() const {
    const Index summands = std::min(products_.pairs(), 2 * design_.layout().positions());
    return detail::real(summands + 10) * roundoff() * noise_;
  }
  /// An upper bound on the error of each entry of `multiply`, for each unit of |d|_1.
  [[nodiscard]] QUADNET_OUTLINE double multiply_error() const {
    const double rounding = backend().rounding(precision_);
    return has_gram() ? rounding + ((gram_is_fine_ ? 1 : 40) + 8 * noise_) * roundoff()
                      : rounding * noise_ + forward_error();
  }
  /// The likely error of d' H d / 2, for each unit of that or of |d|^2. A fine Gram matrix has only
  /// the errors of its sums, which mostly average out. Its diagonal, which should be 1, shows how
  /// far.
  [[nodiscard]] double typical_error() const {
    const double unit = roundoff() * noise_;
    if (!has_fine_gram()) return 2 * unit;
    const double least = design_.repeats_values() ? 2 : 30 / std::sqrt(design_.rows());
    return std::max(diagonal_error_, least * unit);
  }
  [[nodiscard]] double roundoff() const {
    return precision_ == Precision::exact ? 0x1p-53
                                          : std::numeric_limits<typename B::Scalar>::epsilon() / 2;
  }

  /// An upper bound on sqrt(d' H d).
  [[nodiscard]] double norm(const Eigen::VectorXd& d) {
    const double length = detail::l1_norm(d);
    if (length == 0) return 0;
    if (has_gram())
      return std::sqrt(std::max(0.0, detail::dot(d, multiply(d))) +
                       multiply_error() * length * length);
    forward(d, scratch_);
    return std::sqrt(backend().reduce(detail::Product{}, scratch_, scratch_, weights())) +
           forward_error() * length;
  }

  // Estimates in nanoseconds.

  /// Z d or Z' v.
  [[nodiscard]] QUADNET_OUTLINE double pass_cost() const {
    const Costs costs = this->costs();
    const double listed = costs.listed * detail::real(size());
    const double dense =
        design_.layout().rows() > 1 ? costs.dense * detail::real(design_.layout().size()) : listed;
    return costs.latency + 4 * detail::real(size()) +
           design_.rows() * (std::min(listed, dense) + 10 * costs.listed);
  }
  [[nodiscard]] double row_epoch_cost() const {
    return detail::real(size()) * (40 + 13 * costs().dense * design_.rows()) + pass_cost();
  }
  [[nodiscard]] QUADNET_OUTLINE double gram_epoch_cost() const {
    return costs().gram * terms_squared() + 15 * detail::real(size());
  }
  [[nodiscard]] double multiply_cost() const {
    return has_gram() ? gram_epoch_cost() : 2 * pass_cost();
  }
  /// What `complete_gram` has left to do, or would have after `use_double`.
  [[nodiscard]] QUADNET_OUTLINE double gram_cost(bool as_double = false) const {
    const bool anew = as_double && !in_double();
    const double done = gram_ && !anew ? detail::real(gram_->size()) : 0;
    return (costs().dense * design_.rows() * (anew ? 2 : 1) + 2) * (terms_squared() - done * done) /
           2;
  }

 private:
  [[nodiscard]] Pair pair_of(Index t) const { return terms_[t].column.pair; }
  QUADNET_OUTLINE typename B::Gram& start_gram(bool fine) {
    gram_is_fine_ = fine;
    return gram_.emplace(backend().make_gram(fine ? Precision::exact : precision_));
  }
  void coarsen_gram(Sums& rows) {
    std::vector<std::int32_t> all(gram().size());
    std::iota(all.data(), all.data() + all.size(), 0);
    rows.resize(gram().size(), gram().size());
    std::copy_n(gram().submatrix(all).data(), rows.size(), rows.data());
    start_gram(false).append(rows);
  }
  void set_diagonal(Index first) {
    Moments moments;
    if (newton_weights_) moments = backend().moments(weights(), products_.columns().subspan(first));
    for (Index t = first; t < size(); ++t)
      diagonal_[t] = newton_weights_ ? moments(1, t - first) : 1;
  }
  [[nodiscard]] double terms_squared() const { return detail::real(size()) * detail::real(size()); }

  [[nodiscard]] Costs costs() const {
    const Costs base = backend().costs();
    const double width = precision_ == Precision::exact ? 2 : 1;
    return {base.dense * width, base.listed * width, base.gram * width, base.latency};
  }

  const detail::Design<B>& design_;
  std::vector<detail::Term> terms_;
  std::vector<std::int32_t> by_pair_;
  detail::ColumnProducts products_;
  double noise_ = 1;
  std::optional<Vector> newton_weights_;
  Eigen::VectorXd diagonal_;
  Precision precision_ = Precision::search;
  std::optional<typename B::Gram> gram_;
  bool gram_is_fine_ = false;
  double diagonal_error_ = 0;
  Vector scratch_;
};

}  // namespace quadnet
