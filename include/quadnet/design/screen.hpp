// Finds the terms outside the working set that may violate their KKT condition, and proves that
// the others do not.
//
// A sweep gives every term's sum S = z' (w r) in the search precision, with a rounding bound. Under
// squared loss S is affine in the coefficients, so for beta = sum a_i beta_i + d with sum a_i = 1,
//   |S(beta) - sum a_i S(beta_i)| <= |z| |Z d|                    (Cauchy-Schwarz)
// and along a path the last few sweeps often settle the matter without a new one.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "quadnet/backend/parallel.hpp"
#include "quadnet/design/candidates.hpp"
#include "quadnet/design/gains.hpp"
#include "quadnet/design/known_pairs.hpp"

namespace quadnet::detail {

template <Backend B>
class Screen {
 public:
  using Scalar = typename B::Scalar;
  static constexpr Index depth = 3;

  /// beta = the sum of weights[i] * (the coefficients at sweep i) + remainder.
  struct Blend {
    std::array<double, depth> weights{};
    Eigen::VectorXd remainder{};
  };

  Screen(const Design<B>& design, const Gains<B>& gains) : design_(design), gains_(gains) {}

  [[nodiscard]] bool remembers() const { return remembered_ > 0; }
  /// How many terms have been set aside, and how many pairs have not.
  [[nodiscard]] Index known() const { return known_.size(); }
  [[nodiscard]] Index unknown() const { return design_.layout().size() - 1 - known(); }

  /// Sets sorted pairs aside for good, and drops from the list those that already were.
  void set_aside(std::vector<Pair>& pairs) { known_.add(pairs); }

  /// Takes sorted pairs back into the screening.
  void take_back(std::span<const Pair> pairs) {
    known_.remove(pairs);
    if (design_.layout().rows() == 1) remembered_ = 0;  // its sweeps may lack these terms
  }

  /// Whether term t of the working set was active at a remembered sweep.
  [[nodiscard]] bool uses(Index t) const {
    bool used = false;
    for (Index i = 0; i < remembered_; ++i) used = used || is_active(history_[i].beta, t);
    return used;
  }

  /// Follows a working set of `size` terms that is cut down to these.
  void keep(std::span<const Index> kept, Index size) {
    for (Index i = 0; i < remembered_; ++i)
      history_[i].beta = pick(padded(history_[i].beta, size), kept);
  }

  [[nodiscard]] bool swept_last_at(const Eigen::VectorXd& beta) const {
    return remembers() && count_non_zeros(difference(beta, history_[0].beta)) == 0;
  }

  /// A new sweep, with the residual at `beta`.
  [[nodiscard]] Candidates sweep(const Residual<B>& residual, const Eigen::VectorXd& beta,
                                 const Query& query) {
    const TermLayout& layout = design_.layout();
    if (gains_.stored()) {
      remembered_ = std::min(depth, remembered_ + 1);
      for (Index i = remembered_ - 1; i > 0; --i) std::swap(history_[i], history_[i - 1]);
      history_[0].sums.hold(layout.size());
      history_[0].beta = beta;
      history_[0].error = error(residual);
    }
    Candidates found(query);
    Buffer<Scalar> scratch;
    for (const Panel& panel : gains_.panels()) {
      const Index first = layout.offset(panel.first_row);
      if (!gains_.stored()) scratch.hold(layout.offset(panel.end_row) - first);
      Scalar* sums = gains_.stored() ? history_[0].sums.data() + first : scratch.data();
      sum_up(panel, residual);
      if (panel.first_row == 0) parents_ = padded(panel_.data(), panel_.cols(), panel_.cols());
      scan(panel, {{sums, sums, sums}, {1}, 0, error(residual)}, query, found, sums);
    }
    found.finish();
    return found;
  }

  /// The remembered coefficients' closest affine combination. Any weights would be valid.
  [[nodiscard]] Blend blend(const Eigen::VectorXd& beta) const {
    const auto from_latest = [&](const Eigen::VectorXd& other) {
      return difference(other, history_[0].beta, beta.size());
    };
    Blend result{{1}, from_latest(beta)};
    std::array<Blend, depth> basis;  // Gram-Schmidt: directions, and their weights
    for (Index i = 1; i < remembered_; ++i) {
      Blend& next = basis[i] = {{-1}, from_latest(history_[i].beta)};
      next.weights[i] = 1;
      const double length = dot(next.remainder, next.remainder);
      for (Index earlier = 1; earlier < i; ++earlier) remove(basis[earlier], next, -1);
      if (dot(next.remainder, next.remainder) <= 1e-6 * length) next.remainder = zeros(beta.size());
      remove(next, result, 1);
    }
    return result;
  }

  /// Bounds from the remembered sweeps, where |Z remainder| is at most `distance`.
  [[nodiscard]] Candidates bound(const Blend& blend, double distance, const Query& query) {
    Mixture mixture{.distance = distance, .rounding = error(blend)};
    Candidates found(query);
    for (const Panel& panel : gains_.panels()) {
      for (Index i = 0; i < depth; ++i) {
        const Sweep& sweep = history_[blend.weights[i] == 0 ? 0 : i];
        mixture.sums[i] = sweep.sums.data() + design_.layout().offset(panel.first_row);
        mixture.weights[i] = static_cast<Scalar>(blend.weights[i]);
      }
      scan(panel, mixture, query, found);
    }
    found.finish();
    return found;
  }

  /// Closer bounds for the listed terms, given `change` = Z remainder. It needs stored gains.
  [[nodiscard]] Candidates check(std::vector<Pair> pairs, const Blend& blend,
                                 const Residual<B>& change, const Query& query) {
    sort_pairs(pairs);
    std::vector<Column> columns(pairs.size());
    for (std::size_t t = 0; t < pairs.size(); ++t) columns[t] = design_.scales().column(pairs[t]);
    const Eigen::VectorXd sums =
        ColumnProducts(columns).sums(design_.backend(), Precision::search, change.weighted);
    const Scalar* gains = gains_.of(gains_.panels().front(), gain_scratch_);
    Candidates found(query);
    for (Index t = 0; t < sums.size(); ++t) {
      const auto [j, k] = pairs[t];
      const auto& reach = gains_.reach(j > 0);
      const Index place = design_.layout().flat(pairs[t]);
      double sum = -sums[t];
      for (Index i = 0; i < remembered_; ++i) sum += blend.weights[i] * history_[i].sums[place];
      const double bound =
          pull(pairs[t], sum) + (error(change) + error(blend)) * reach[j] * reach[k];
      const double gain = gains[place] * gains_.unit(j > 0);
      found.offer(pairs[t], bound * gain / query.threshold[j > 0 ? 1 : 0]);
    }
    found.finish();
    return found;
  }

 private:
  /// Loops of this fixed length are vectorized even at -O2.
  static constexpr Index chunk = KnownPairs::word_bits;
  static constexpr auto bits = [] {
    std::array<std::uint32_t, chunk> each{};
    for (std::uint32_t c = 0; c < chunk; ++c) each[c] = 1U << c;
    return each;
  }();

  struct Sweep {
    Buffer<Scalar> sums;
    Eigen::VectorXd beta{};
    double error = 0;
  };

  struct Mixture {
    std::array<const Scalar*, depth> sums{};
    std::array<Scalar, depth> weights{};
    /// How far a sum may be from this estimate, for a column of mean square 1.
    double distance = 0;
    double rounding = 0;
  };

  /// The residual's own error, the backend's rounding, and that of the few operations here.
  [[nodiscard]] double error(const Residual<B>& residual) const {
    const double here = 8 * std::numeric_limits<Scalar>::epsilon();
    return residual.error + residual.norm * (design_.backend().rounding(Precision::search) + here);
  }

  [[nodiscard]] double error(const Blend& blend) const {
    double sum = 0;
    for (Index i = 0; i < remembered_; ++i) sum += std::abs(blend.weights[i]) * history_[i].error;
    return sum;
  }

  /// Sets `panel_`. Without products a sweep costs the reading of its features, so the known ones
  /// are left out once they are many.
  void sum_up(const Panel& panel, const Residual<B>& residual) {
    if (residual.swept != nullptr) {
      panel_.resize(panel.rows(), panel.columns());
      std::copy_n(residual.swept->data(), panel_.size(), panel_.data());
      return;
    }
    const typename B::Vector& weighted = residual.weighted;
    if (design_.layout().rows() > 1 || 10 * known() < unknown())
      return design_.backend().sweep(Precision::search, weighted, panel, panel_);
    std::vector<Pair> wanted(panel.columns());
    for (std::int32_t k = 0; k < panel.columns(); ++k) wanted[k].k = k;
    known_.sift(wanted);
    const Eigen::VectorXd sums = design_.backend().sums(Precision::search, weighted, wanted);
    panel_.resize(1, panel.columns());
    std::fill_n(panel_.data(), panel_.size(), 0.0);
    for (Index t = 0; t < sums.size(); ++t) panel_(0, wanted[t].k) = sums[t];
  }

  /// Takes from `target` its component along `direction`.
  static void remove(const Blend& direction, Blend& target, double sign) {
    const double length = dot(direction.remainder, direction.remainder);
    if (length == 0) return;
    const double share = dot(direction.remainder, target.remainder) / length;
    add_multiple(target.remainder, -share, direction.remainder);
    for (Index i = 0; i < depth; ++i) target.weights[i] += sign * share * direction.weights[i];
  }

  /// |sum|, unless a bound of 0 keeps the term from moving that way.
  [[nodiscard]] double pull(Pair pair, double sum) const {
    const Bounds bounds = design_.scales().bounds(pair);
    return std::max(bounds.upper > 0 ? sum : -infinity, bounds.lower < 0 ? -sum : -infinity);
  }

  /// Turns row j of the panel's sums of plain pairs into sums of columns.
  void flatten(const Panel& panel, std::int32_t j, Scalar* out) const {
    const Settings& settings = design_.settings();
    const Index first = design_.layout().row_begin(j);
    const Index count = design_.layout().row_end(j) - first;
    const double* plain = &panel_(j - panel.first_row, first - panel.first_column);
    Index t = 0;
    if (j == 0 ? settings.intercept : settings.products == Products::centered) {
      for (; t + 4 <= count; t += 4) {
        const std::array<double, 4> four{plain[t], plain[t + 1], plain[t + 2], plain[t + 3]};
        for (Index c = 0; c < 4; ++c) out[t + c] = static_cast<Scalar>(four[c]);
      }
      for (; t < count; ++t) out[t] = static_cast<Scalar>(plain[t]);
    }
    for (; t < count; ++t) {
      const Column z = design_.scales().column({j, static_cast<std::int32_t>(first + t)});
      out[t] = static_cast<Scalar>(plain[t] + z.shift_k * parents_[j] +
                                   z.shift_j * parents_[first + t] - z.center * parents_[0]);
    }
  }

  /// Offers every unknown term of the panel whose ratio may be above the floor. With `fresh`, it
  /// first puts the latest sweep's sums there.
  void scan(const Panel& panel, const Mixture& mixture, const Query& query, Candidates& found,
            Scalar* fresh = nullptr) {
    const TermLayout& layout = design_.layout();
    const Scalar* gains = gains_.of(panel, gain_scratch_);
    const Index start = layout.offset(panel.first_row);
    const Index size = layout.offset(panel.end_row) - start;
    const Index most = 2 + size * Index{sizeof(Scalar)} / 200'000;
    const Split slices =
        Split::into(size, std::min(panel.rows(), task_count(2 * real(size), most)));
    known_.mark(layout, panel, known_bits_);
    std::vector<Candidates> parts(slices.count, found.emptied());
    parallel_for(slices.count, design_.backend().threads(), [&](Index slice) {
      const Index first = layout.first_row_from(start + slices.begin(slice));
      const Index end = layout.first_row_from(start + slices.end(slice));
      for (auto j = static_cast<std::int32_t>(first); j < end && fresh != nullptr; ++j)
        flatten(panel, j, fresh + layout.offset(j) - start);
      const Index products = std::clamp<Index>(1, first, end);
      scan_rows(first, products, start, mixture, gains, query, parts[slice]);
      scan_rows(products, end, start, mixture, gains, query, parts[slice]);
    });
    for (const Candidates& part : parts) found.merge(part);
  }

  /// The rows are of main effects alone or of products alone. The mixture's sums, the gains and
  /// `known_bits_` begin with term `start`.
  void scan_rows(Index j, Index end_row, Index start, const Mixture& mixture, const Scalar* gains,
                 const Query& query, Candidates& found) const {
    const TermLayout& layout = design_.layout();
    const bool products = j > 0;
    // A scaled product has |z| <= s, which is tighter than its reach.
    const bool scaled = products && design_.settings().scaling != Scaling::none;
    const double flat = scaled ? mixture.distance : 0;
    const double spread = mixture.rounding + mixture.distance - flat;
    const auto widest = static_cast<Scalar>(spread * gains_.widest_reach(products));
    const auto most =
        static_cast<Scalar>(spread > 0 ? spread * gains_.widest_share(products) : spread);
    const auto& reach = gains_.reach(products);
    const double unit = gains_.unit(products);
    const double threshold = query.threshold[products ? 1 : 0];
    const auto sum = [w = mixture.weights, s = mixture.sums](Index t) {
      return w[0] * s[0][t] + w[1] * s[1][t] + w[2] * s[2][t];
    };
    const auto cut = [&] {
      return static_cast<Scalar>(std::min(1e30, (found.floor() * threshold - flat) / unit));
    };
    Scalar limit = cut();
    // A rough bound sifts the terms. Comparing floats vectorizes, and a NaN or an underflow hits.
    const auto hit = [&](Index t, Index c) {
      const Scalar slack = widest * gains[t + c];
      const Scalar bound = std::abs(sum(t + c)) * gains[t + c] + (most < slack ? most : slack);
      return bits[c] & (static_cast<float>(limit - bound) > 0 ? 0U : ~0U);
    };
    const Index first = layout.offset(j) - start;
    const Index end = layout.offset(end_row) - start;
    for (Index t = first / chunk * chunk; t < end && !found.gave_up(); t += chunk) {
      std::uint32_t hits = 0;
      if (t >= first && t + chunk <= end) {
        for (Index c = 0; c < chunk; ++c) hits |= hit(t, c);
      } else {
        for (Index c = std::max<Index>(0, first - t); c < std::min(chunk, end - t); ++c)
          hits |= hit(t, c);
      }
      for (hits &= ~known_bits_[t / chunk]; hits != 0; hits &= hits - 1) {
        const Index at = t + std::countr_zero(hits);
        if (gains[at] == 0) continue;
        while (layout.offset(j + 1) <= start + at) ++j;
        const Pair pair = layout.pair_at(j, start + at);
        const double bound = pull(pair, sum(at)) + spread * reach[j] * reach[pair.k];
        const double floor = found.floor();
        found.offer(pair, (bound * gains[at] * unit + flat) / threshold);
        if (found.floor() != floor) limit = cut();
      }
    }
  }

  const Design<B>& design_;
  const Gains<B>& gains_;
  KnownPairs known_;
  Buffer<std::uint32_t> known_bits_;
  /// The latest sweep first.
  std::array<Sweep, depth> history_;
  Index remembered_ = 0;
  Sums panel_;
  /// The latest sweep's sums of the constant and of the features.
  Eigen::VectorXd parents_;
  Buffer<Scalar> gain_scratch_;
};

}  // namespace quadnet::detail
