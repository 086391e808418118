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
    const Index old = size();
    detail::append(columns_, added.data(), std::ssize(added));
    std::vector<Pair> fresh;
    for (const Column& column : added) {
      for (const Pair part : parts(column)) {
        if (part != Pair{}) fresh.push_back(part);
      }
    }
    sort_pairs(fresh);
    merge_pairs(fresh);
    slots_.resize(3 * size());
    for (Index t = old; t < size(); ++t) {
      const std::array<Pair, 3> own = parts(columns_[t]);
      for (Index part = 0; part < 3; ++part)
        slots_[3 * t + part] =
            own[part] == Pair{} ? 0 : static_cast<std::int32_t>(place_of(pairs_, own[part]));
    }
  }

  /// out = Z d. Zeros in d cost nothing.
  template <Backend B>
  void forward(const B& backend, Precision precision, const Eigen::VectorXd& d,
               typename B::Vector& out) const {
    Eigen::VectorXd values = zeros(pairs());
    double constant = 0;
    for (Index t = 0; t < size(); ++t) {
      const Column& column = columns_[t];
      const double value = d[t] * column.scale;
      values[slots_[3 * t]] += value;
      if (column.shift_k != 0) values[slots_[3 * t + 1]] += value * column.shift_k;
      if (column.shift_j != 0) values[slots_[3 * t + 2]] += value * column.shift_j;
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
    backend.forward(precision, std::span<const Pair>(used.data(), count),
                    padded(values.data(), count, count), out);
  }

  /// Z' v.
  template <Backend B>
  [[nodiscard]] Eigen::VectorXd sums(const B& backend, Precision precision,
                                     const typename B::Vector& v) const {
    return size() == 0 ? Eigen::VectorXd() : combine(backend.sums(precision, v, pairs_));
  }

  /// Z' v, from a sweep of v over all pairs.
  [[nodiscard]] Eigen::VectorXd sums(const Sums& swept) const {
    Eigen::VectorXd plain(pairs());
    for (Index s = 0; s < pairs(); ++s) plain[s] = swept(pairs_[s].j, pairs_[s].k);
    return combine(plain);
  }

 private:
  [[nodiscard]] Eigen::VectorXd combine(const Eigen::VectorXd& plain) const {
    Eigen::VectorXd result(size());
    for (Index t = 0; t < size(); ++t) {
      const Column& column = columns_[t];
      result[t] =
          column.scale * (plain[slots_[3 * t]] + column.shift_k * plain[slots_[3 * t + 1]] +
                          column.shift_j * plain[slots_[3 * t + 2]] - column.center * plain[0]);
    }
    return result;
  }

  /// The pair itself, u_j and u_k; the constant stands in for a parent that is not needed.
  static std::array<Pair, 3> parts(const Column& column) {
    return {column.pair, Pair{0, column.shift_k != 0 ? column.pair.j : 0},
            Pair{0, column.shift_j != 0 ? column.pair.k : 0}};
  }

  /// Merges sorted pairs into `pairs_`, without repeats, and moves the slots along.
  void merge_pairs(const std::vector<Pair>& fresh) {
    std::vector<Pair> merged(pairs_.size() + fresh.size());
    std::vector<std::int32_t> moved(pairs_.size());
    std::int32_t count = 0;
    for (std::size_t old = 0, next = 0; old < pairs_.size() || next < fresh.size();) {
      const bool take_old =
          next == fresh.size() || (old < pairs_.size() && pairs_[old] <= fresh[next]);
      if (take_old) moved[old] = count;
      const Pair pair = take_old ? pairs_[old++] : fresh[next++];
      if (count == 0 || merged[count - 1] != pair) merged[count++] = pair;
    }
    merged.resize(count);
    pairs_ = std::move(merged);
    for (std::int32_t& slot : slots_) slot = moved[slot];
  }

  std::vector<Column> columns_;
  /// For each column, where its three parts are in `pairs_`.
  std::vector<std::int32_t> slots_;
  std::vector<Pair> pairs_ = std::vector<Pair>(1);
};

}  // namespace quadnet::detail
