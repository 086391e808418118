// The terms outside a working set that come closest to their threshold.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "quadnet/backend/types.hpp"

namespace quadnet::detail {

struct Candidate {
  Pair pair;
  /// An upper bound on |gradient| / threshold.
  double ratio = 0;
};

struct Query {
  /// The thresholds of main effects and of products.
  std::array<double, 2> threshold{1, 1};
  /// Only ratios above this are of interest, and only the `limit` largest of them.
  double floor = 1;
  Index limit = 1;
  /// With more than `limit`, give up: the floor is then infinite.
  bool all_or_none = false;
};

/// Collects the answer to a query in bounded memory.
class Candidates {
 public:
  explicit Candidates(const Query& query = {})
      : floor_(query.floor), limit_(query.limit), all_or_none_(query.all_or_none) {}

  /// Every term that is not listed has a ratio of at most this.
  [[nodiscard]] double floor() const { return floor_; }
  /// From the largest ratio down, once `finish` has been called.
  [[nodiscard]] const std::vector<Candidate>& list() const { return list_; }

  /// A ratio that is not a number, after an overflow in float, rules nothing out.
  void offer(Pair pair, double ratio) {
    if (ratio <= floor_) return;
    list_.push_back(
        {pair, ratio == ratio ? ratio : infinity});  // NOLINT(misc-redundant-expression)
    if (std::ssize(list_) / (all_or_none_ ? 1 : 2) > limit_) prune();
  }

  [[nodiscard]] bool gave_up() const { return floor_ == infinity; }

  /// A collector for other terms, to be merged into this one.
  [[nodiscard]] Candidates emptied() const {
    return Candidates({.floor = floor_, .limit = limit_, .all_or_none = all_or_none_});
  }

  void merge(const Candidates& other) {
    floor_ = std::max(floor_, other.floor_);
    append(list_, other.list_.data(), std::ssize(other.list_));
    prune();
  }

  void finish() {
    prune();
    std::sort(list_.data(), list_.data() + list_.size(), Stronger{});
  }

  [[nodiscard]] Index count_above(double ratio) const {
    Index count = 0;
    while (count < std::ssize(list_) && list_[count].ratio > ratio) ++count;
    return count;
  }

  /// The largest ratio of any term.
  [[nodiscard]] double worst() const { return list_.empty() ? floor_ : list_.front().ratio; }

  [[nodiscard]] std::vector<Pair> strongest(Index count) const {
    std::vector<Pair> pairs(std::min(count, std::ssize(list_)));
    for (Index c = 0; c < std::ssize(pairs); ++c) pairs[c] = list_[c].pair;
    return pairs;
  }

 private:
  struct Stronger {
    bool operator()(const Candidate& a, const Candidate& b) const {
      return a.ratio != b.ratio ? a.ratio > b.ratio : a.pair < b.pair;
    }
  };

  void prune() {
    if (all_or_none_ && std::ssize(list_) > limit_) floor_ = infinity;
    std::size_t kept = 0;
    for (const Candidate& c : list_) {
      if (c.ratio >= floor_ && !gave_up()) list_[kept++] = c;
    }
    list_.resize(kept);
    if (std::ssize(list_) <= limit_) return;
    std::nth_element(list_.data(), list_.data() + limit_, list_.data() + list_.size(), Stronger{});
    floor_ = std::min(list_[limit_].ratio, std::numeric_limits<double>::max());
    list_.resize(limit_);
  }

  std::vector<Candidate> list_;
  double floor_;
  Index limit_;
  bool all_or_none_;
};

}  // namespace quadnet::detail
