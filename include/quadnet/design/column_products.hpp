// Z d and Z' v for a list of columns, from a backend's products of plain pairs: a shifted, centered
// column is a combination of its own pair, its two parents and the constant.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadnet/backend/concept.hpp"

namespace quadnet::detail {

class ColumnProducts {
 public:
  [[nodiscard]] Index size() const { return std::ssize(columns_); }
  [[nodiscard]] std::span<const Column> columns() const { return columns_; }

  /// How many plain pairs the columns are made of.
  [[nodiscard]] Index pairs() const { return std::ssize(pairs_); }

  ColumnProducts() = default;
  explicit ColumnProducts(std::span<const Column> columns) { append(columns); }

  void append(std::span<const Column> added) {
    std::vector<Pair> pairs = pairs_;
    for (const Column& column : added) {
      for (const Pair part : parts(column)) {
        if (part != Pair{}) pairs.push_back(part);
      }
    }
    const auto middle = pairs.begin() + std::ssize(pairs_);
    if (!std::is_sorted(middle, pairs.end())) std::sort(middle, pairs.end());
    merge_tail(pairs, std::ssize(pairs_));
    pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());

    std::vector<std::int32_t> moved(pairs_.size());
    for (std::int32_t before = 0, now = 0; before < std::ssize(pairs_); ++now) {
      if (pairs[now] == pairs_[before]) moved[before++] = now;
    }
    for (Slots& slots : slots_) {
      for (std::int32_t& slot : slots) slot = moved[slot];
    }
    pairs_ = std::move(pairs);
    for (const Column& column : added) {
      Slots& slots = slots_.emplace_back();
      std::ranges::transform(parts(column), slots.begin(), [&](Pair part) {
        if (part == Pair{}) return 0;
        return static_cast<std::int32_t>(std::ranges::lower_bound(pairs_, part) - pairs_.begin());
      });
    }
    columns_.insert(columns_.end(), added.begin(), added.end());
  }

  /// out = Z d. Zeros in d cost nothing.
  template <Backend B>
  void forward(const B& backend, Precision precision, const Eigen::VectorXd& d,
               typename B::Vector& out) const {
    Eigen::VectorXd values = Eigen::VectorXd::Zero(std::ssize(pairs_));
    double constant = 0;
    for (Index t = 0; t < size(); ++t) {
      const Column& column = columns_[t];
      const double value = d[t] * column.scale;
      values[slots_[t][0]] += value;
      if (column.shift_k != 0) values[slots_[t][1]] += value * column.shift_k;
      if (column.shift_j != 0) values[slots_[t][2]] += value * column.shift_j;
      constant -= value * column.center;
    }
    values[0] += constant;
    std::vector<Pair> used(pairs_.size());
    Index count = 0;
    for (Index s = 0; s < values.size(); ++s) {
      used[count] = pairs_[s];
      values[count] = values[s];
      count += values[s] != 0 ? 1 : 0;
    }
    backend.forward(precision, std::span(used).first(count),
                    to_eigen(std::span(values.data(), count)), out);
  }

  /// Z' v.
  template <Backend B>
  [[nodiscard]] Eigen::VectorXd sums(const B& backend, Precision precision,
                                     const typename B::Vector& v) const {
    Eigen::VectorXd result(size());
    if (size() == 0) return result;
    const Eigen::VectorXd plain = backend.sums(precision, v, pairs_);
    for (Index t = 0; t < size(); ++t) {
      const Column& column = columns_[t];
      result[t] = column.scale * (plain[slots_[t][0]] + column.shift_k * plain[slots_[t][1]] +
                                  column.shift_j * plain[slots_[t][2]] - column.center * plain[0]);
    }
    return result;
  }

 private:
  using Slots = std::array<std::int32_t, 3>;

  /// The pair itself, u_j and u_k; the constant stands in for a parent that is not needed.
  static std::array<Pair, 3> parts(const Column& column) {
    return {column.pair, Pair{0, column.shift_k != 0 ? column.pair.j : 0},
            Pair{0, column.shift_j != 0 ? column.pair.k : 0}};
  }

  std::vector<Column> columns_;
  std::vector<Slots> slots_;
  std::vector<Pair> pairs_{Pair{}};
};

}  // namespace quadnet::detail
