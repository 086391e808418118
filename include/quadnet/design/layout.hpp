// Which pairs of features are terms, and where each is in the flat list of all terms.
//
// Features are reordered as: those only in `interact`, in both lists, only in `interact_with`, in
// neither. Then the partners of each feature are one contiguous range, and a sweep visits no pair
// that was not asked for. Position 0 is the constant, so row 0 holds the main effects.
#pragma once

#include <algorithm>
#include <vector>

#include "quadnet/backend/types.hpp"
#include "quadnet/model/settings.hpp"

namespace quadnet::detail {

class TermLayout {
 public:
  TermLayout(const Settings& settings, Index features)
      : feature_at_(features + 1), position_of_(features) {
    enum : char { left, both, right, neither };
    std::vector<char> part(features, settings.interact.empty() ? both : neither);
    for (const Index j : settings.interact) part[j] = settings.interact_with.empty() ? both : left;
    for (const Index j : settings.interact_with) part[j] = part[j] <= both ? both : right;
    Index next = 1;
    for (const char current : {left, both, right, neither}) {
      for (Index j = 0; j < features; ++j) {
        if (part[j] != current) continue;
        position_of_[j] = static_cast<std::int32_t>(next);
        feature_at_[next++] = j;
      }
      if (current == left) right_begin_ = next;
      if (current == both) rows_ = settings.interactions == Interactions::none ? 1 : next;
      if (current == right) right_end_ = next;
    }
    offsets_.resize(rows_ + 1);
    for (Index j = 0; j < rows_; ++j) offsets_[j + 1] = offsets_[j] + row_end(j) - row_begin(j);
  }

  /// p + 1.
  [[nodiscard]] Index positions() const { return std::ssize(feature_at_); }
  [[nodiscard]] Index feature_at(Index position) const { return feature_at_[position]; }
  [[nodiscard]] std::int32_t position_of(Index feature) const { return position_of_[feature]; }

  /// Row j holds the pairs (j, k) for k in [row_begin(j), row_end(j)).
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index row_begin(Index j) const { return j == 0 ? 0 : std::max(j, right_begin_); }
  [[nodiscard]] Index row_end(Index j) const { return j == 0 ? positions() : right_end_; }
  [[nodiscard]] bool contains(Pair pair) const {
    return pair.j < rows_ && pair.k >= row_begin(pair.j) && pair.k < row_end(pair.j);
  }

  [[nodiscard]] Index size() const { return offsets_.back(); }
  /// Whether every pair is there.
  [[nodiscard]] bool complete() const { return 2 * size() == positions() * (positions() + 1); }
  [[nodiscard]] Index offset(Index row) const { return offsets_[row]; }
  [[nodiscard]] Index flat(Pair pair) const { return offset(pair.j) + pair.k - row_begin(pair.j); }
  /// The inverse of `flat`, for a place in row j.
  [[nodiscard]] Pair pair_at(Index j, Index place) const {
    return {static_cast<std::int32_t>(j),
            static_cast<std::int32_t>(place - offset(j) + row_begin(j))};
  }

  /// The first row that starts at this place in the flat list or after it.
  [[nodiscard]] Index first_row_from(Index place) const {
    return std::lower_bound(offsets_.data(), offsets_.data() + rows_, place) - offsets_.data();
  }

  /// Panels that cover all rows in order, each small enough to stay in cache.
  [[nodiscard]] std::vector<Panel> panels() const {
    std::vector<Panel> panels;
    const bool rectangular = right_begin_ > 1 || right_end_ < positions();
    for (Index j = 0; j < rows_; j = panels.back().end_row) {
      const Index height = round_up(ceil_div(1'000'000, row_end(j) - row_begin(j)), 96);
      const Index end = j == 0 && rectangular ? 1 : std::min(j + height, rows_);
      panels.push_back({j, end, row_begin(j), row_end(j)});
    }
    return panels;
  }

 private:
  std::vector<Index> feature_at_;
  std::vector<std::int32_t> position_of_;
  std::vector<Index> offsets_;
  Index rows_ = 1;
  Index right_begin_ = 1;
  Index right_end_ = 1;
};

}  // namespace quadnet::detail
