// Finds the terms outside the working set that may violate their KKT condition, and proves that
// the others do not.
//
// A sweep gives every term's sum S = z' (w r) in the search precision, with a rounding bound. Under
// squared loss S is affine in the coefficients, so for beta = sum a_i beta_i + d with sum a_i = 1,
//   |S(beta) - sum a_i S(beta_i)| <= |z| |Z d|                    (Cauchy-Schwarz)
// and along a path the last few sweeps often settle the matter without a new one.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadnet/backend/parallel.hpp"
#include "quadnet/design/candidates.hpp"
#include "quadnet/design/gains.hpp"

namespace quadnet::detail {

template <Backend B>
class Screen {
 public:
  using Scalar = typename B::Scalar;
  static constexpr Index depth = 3;

  /// beta = the sum of weights[i] * (the coefficients at sweep i) + remainder.
  struct Blend {
    std::array<double, depth> weights{};
    Eigen::VectorXd remainder;
    /// Whether beta is that of the latest sweep.
    bool latest = false;
  };

  Screen(const Design<B>& design, const Gains<B>& gains) : design_(design), gains_(gains) {}

  [[nodiscard]] bool remembers() const { return !history_.empty(); }
  /// How many terms have been set aside, and how many pairs have not.
  [[nodiscard]] Index known() const { return std::ssize(known_); }
  [[nodiscard]] Index unknown() const { return design_.layout().size() - 1 - known(); }

  /// Sets sorted pairs aside for good, and drops from the list those that already were.
  void set_aside(std::vector<Pair>& pairs) {
    std::erase_if(pairs, [&](Pair pair) { return std::ranges::binary_search(known_, pair); });
    known_.insert(known_.end(), pairs.begin(), pairs.end());
    merge_tail(known_, known() - std::ssize(pairs));
  }

  /// Takes sorted pairs back into the screening.
  void take_back(std::span<const Pair> pairs) {
    std::erase_if(known_, [&](Pair pair) { return std::ranges::binary_search(pairs, pair); });
  }

  /// Adds the coefficients of the remembered sweeps.
  void list_coefficients(std::vector<Eigen::VectorXd*>& coefficients) {
    for (Sweep& sweep : history_) coefficients.push_back(&sweep.beta);
  }

  /// A new sweep, with the residual at `beta`.
  [[nodiscard]] Candidates sweep(const Residual<B>& residual, const Eigen::VectorXd& beta,
                                 const Query& query) {
    const TermLayout& layout = design_.layout();
    if (gains_.stored()) {
      if (std::ssize(history_) < depth) history_.push_back({Buffer<Scalar>(layout.size())});
      for (std::size_t i = history_.size() - 1; i > 0; --i) std::swap(history_[i], history_[i - 1]);
      history_[0].beta = beta;
      history_[0].error = error(residual);
    }
    Candidates found(query);
    std::vector<Scalar> scratch;
    for (const Panel& panel : gains_.panels()) {
      const Index first = layout.offset(panel.first_row);
      if (!gains_.stored()) scratch.resize(layout.offset(panel.end_row) - first);
      Scalar* sums = gains_.stored() ? history_.front().sums.data() + first : scratch.data();
      design_.backend().sweep(Precision::search, residual.weighted, panel, panel_);
      if (panel.first_row == 0) parents_.assign(panel_.data(), panel_.data() + panel_.cols());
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
    result.latest = count_non_zeros(result.remainder) == 0;
    std::array<Blend, depth> basis;  // Gram-Schmidt: directions, and their weights
    for (Index i = 1; i < std::ssize(history_); ++i) {
      Blend& next = basis[i] = {{-1}, from_latest(history_[i].beta)};
      next.weights[i] = 1;
      const double length = next.remainder.squaredNorm();
      for (Index earlier = 1; earlier < i; ++earlier) remove(basis[earlier], next, -1);
      if (next.remainder.squaredNorm() <= 1e-6 * length) next.remainder.setZero();
      remove(next, result, 1);
    }
    return result;
  }

  /// Bounds from the remembered sweeps, where |Z remainder| is at most `distance`.
  [[nodiscard]] Candidates bound(const Blend& blend, double distance, const Query& query) {
    Mixture mixture{.distance = distance};
    for (Index i = 0; i < std::ssize(history_); ++i) {
      mixture.rounding += std::abs(blend.weights[i]) * history_[i].error;
    }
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

  /// As `sweep`, for the listed terms alone. It needs stored gains.
  [[nodiscard]] Candidates check(std::vector<Pair> pairs, const Residual<B>& residual,
                                 const Query& query) {
    std::sort(pairs.begin(), pairs.end());
    std::vector<Column> columns(pairs.size());
    std::ranges::transform(pairs, columns.begin(),
                           [&](Pair p) { return design_.scales().column(p); });
    const Eigen::VectorXd sums =
        ColumnProducts(columns).sums(design_.backend(), Precision::search, residual.weighted);
    const Scalar* gains = gains_.of(gains_.panels().front(), gain_scratch_);
    Candidates found(query);
    for (Index t = 0; t < sums.size(); ++t) {
      const auto [j, k] = pairs[t];
      const auto& reach = gains_.reach(j > 0);
      const double bound = pull(pairs[t], sums[t]) + error(residual) * reach[j] * reach[k];
      const double gain = gains[design_.layout().flat(pairs[t])] * gains_.unit(j > 0);
      found.offer(pairs[t], bound * gain / query.threshold[j > 0 ? 1 : 0]);
    }
    found.finish();
    return found;
  }

 private:
  /// Loops of this fixed length are vectorized even at -O2.
  static constexpr Index chunk = 16;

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

  /// Takes from `target` its component along `direction`.
  static void remove(const Blend& direction, Blend& target, double sign) {
    const double length = direction.remainder.squaredNorm();
    if (length == 0) return;
    const double share = direction.remainder.dot(target.remainder) / length;
    target.remainder -= share * direction.remainder;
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
      for (; t + chunk <= count; t += chunk) {
        for (Index c = t; c < t + chunk; ++c) out[c] = static_cast<Scalar>(plain[c]);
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
    const Split slices =
        Split::into(size, std::min(panel.rows(), task_count(2 * real(size), 2 + size / 50'000)));
    const auto row_from = [&](Index t) {
      return static_cast<std::int32_t>(layout.first_row_from(start + t));
    };
    std::vector<Candidates> parts(slices.count, found.emptied());
    parallel_for(slices.count, design_.backend().threads(), [&](Index slice) {
      std::int32_t j = row_from(slices.begin(slice));
      const Pair* known =
          std::to_address(std::lower_bound(known_.begin(), known_.end(), Pair{j, 0}));
      for (const Index end = row_from(slices.end(slice)); j < end; ++j) {
        const Index t = layout.offset(j) - start;
        if (fresh != nullptr) flatten(panel, j, fresh + t);
        if (!parts[slice].gave_up()) scan_row(j, mixture, t, gains + t, query, known, parts[slice]);
      }
    });
    for (const Candidates& part : parts) found.merge(part);
  }

  /// The row's sums are those of the mixture from `offset` on. `known` moves along `known_`.
  void scan_row(std::int32_t j, const Mixture& mixture, Index offset, const Scalar* gains,
                const Query& query, const Pair*& known, Candidates& found) const {
    // A scaled product has |z| <= s, which is tighter than its reach.
    const bool scaled = j > 0 && design_.settings().scaling != Scaling::none;
    const double flat = scaled ? mixture.distance : 0;
    const Index first = design_.layout().row_begin(j);
    const Index count = design_.layout().row_end(j) - first;
    const Scalar* reach = gains_.reach(j > 0).data() + first;
    const auto spread =
        static_cast<Scalar>((mixture.rounding + mixture.distance - flat) * gains_.reach(j > 0)[j]);
    const double unit = gains_.unit(j > 0);
    const double threshold = query.threshold[j > 0 ? 1 : 0];
    const auto sum = [w = mixture.weights, s0 = mixture.sums[0] + offset,
                      s1 = mixture.sums[1] + offset, s2 = mixture.sums[2] + offset](Index t) {
      return w[0] * s0[t] + w[1] * s1[t] + w[2] * s2[t];
    };
    const auto cut = [&] {
      return static_cast<Scalar>(std::min(1e30, (found.floor() * threshold - flat) / unit));
    };
    Scalar limit = cut();
    const Pair* known_end = known_.data() + known_.size();
    // Written so that a NaN counts as a hit.
    const auto hit = [&](Index t) {
      return (std::abs(sum(t)) + spread * reach[t]) * gains[t] <= limit ? 0 : 1;
    };
    for (Index start = 0; start < count; start += chunk) {
      const Index length = std::min(chunk, count - start);
      std::array<int, chunk> hits;
      int total = 0;
      if (length == chunk) {
        for (Index c = 0; c < chunk; ++c) total += hits[c] = hit(start + c);
      } else {
        for (Index c = 0; c < length; ++c) total += hits[c] = hit(start + c);
      }
      if (total == 0) continue;
      std::array<Index, chunk> listed;
      for (Index c = 0, next = 0; c < length; next += hits[c++]) listed[next] = start + c;
      for (const Index t : std::span(listed.data(), total)) {
        const Pair pair{j, static_cast<std::int32_t>(first + t)};
        while (known != known_end && *known < pair) ++known;
        if ((known != known_end && *known == pair) || gains[t] == 0) continue;
        found.offer(
            pair, ((pull(pair, sum(t)) + spread * reach[t]) * gains[t] * unit + flat) / threshold);
        limit = cut();
      }
    }
  }

  const Design<B>& design_;
  const Gains<B>& gains_;
  /// The working set, and products that proved flat. Sorted.
  std::vector<Pair> known_;
  /// The latest sweep first.
  std::vector<Sweep> history_;
  Sums panel_;
  /// The latest sweep's sums of the constant and of the features.
  std::vector<double> parents_;
  std::vector<Scalar> gain_scratch_;
};

}  // namespace quadnet::detail
