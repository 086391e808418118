// A fitted model, in the units of the data:
//   eta = intercept + sum c_j x_j + sum c_jk (x_j - m_j)(x_k - m_k)
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "quadnet/model/loss.hpp"

namespace quadnet {

struct MainEffect {
  Index feature = 0;
  double coefficient = 0;
  bool operator==(const MainEffect&) const = default;
};

/// `first <= second`; they are equal for a square.
struct Interaction {
  Index first = 0;
  Index second = 0;
  double coefficient = 0;
  bool operator==(const Interaction&) const = default;
};

struct NamedTerm {
  /// `bmi`, `bmi:age` or `bmi^2`.
  std::string name;
  double coefficient = 0;
};

/// What the models of one problem share.
struct Schema {
  /// As they were given, less the weights and the offset.
  Settings settings{};
  /// m: the training means, or zeros for raw products.
  Eigen::VectorXd centers{};
  /// The features' standard deviations, by which terms in different units can be compared.
  Eigen::VectorXd deviations{};
  /// Whether there was an offset. Then predictions need one too.
  bool has_offset = false;

  [[nodiscard]] Index features() const { return centers.size(); }
  [[nodiscard]] std::string name(Index j) const { return detail::feature_name(settings, j); }
  [[nodiscard]] std::string name(Index j, Index k) const {
    return j == k ? name(j) + "^2" : name(j) + ":" + name(k);
  }
};

namespace detail {

/// One value for each of a few rows. Loops of this fixed length are vectorized even at -O2.
inline constexpr Index batch_rows = 32;
using RowBatch = std::array<double, batch_rows>;

/// Reads rows of a dense expression. sparse.hpp adds the same for a sparse one.
template <class Derived, class Kind = typename Derived::StorageKind>
class RowSource {
 public:
  explicit RowSource(const Derived& X) : matrix_(X) {}

  /// Fills `block` with `rows` rows from `first` on. Feature j of `used` goes to column slot[j].
  void copy(Index first, Index rows, const std::vector<Index>& used, const std::vector<Index>& slot,
            std::vector<RowBatch>& block) const {
    for (const Index j : used) {
      for (Index i = 0; i < rows; ++i)
        block[slot[j]][i] = static_cast<double>(matrix_.coeff(first + i, j));
    }
  }

 private:
  /// Anything that is not in memory is evaluated once, not for every block.
  std::conditional_t<(Derived::Flags & Eigen::DirectAccessBit) != 0, const Derived&,
                     typename Derived::PlainObject>
      matrix_;
};

}  // namespace detail

struct Model {
  std::shared_ptr<const Schema> schema = std::make_shared<Schema>();
  double intercept = 0;
  /// The non-zero terms, in the order of the features.
  std::vector<MainEffect> main{};
  std::vector<Interaction> pairs{};

  [[nodiscard]] Index size() const { return std::ssize(main) + std::ssize(pairs); }

  /// The main effects and then the products, by name.
  [[nodiscard]] std::vector<NamedTerm> terms() const {
    std::vector<NamedTerm> named(size());
    NamedTerm* next = named.data();
    for (const auto& [j, c] : main) *next++ = {schema->name(j), c};
    for (const auto& [j, k, c] : pairs) *next++ = {schema->name(j, k), c};
    return named;
  }

  /// eta for raw rows, which may be any dense Eigen expression, or with sparse.hpp a sparse one.
  template <class Derived>
  [[nodiscard]] Eigen::VectorXd linear_predictor(const Eigen::EigenBase<Derived>& X,
                                                 const Eigen::VectorXd& offset = {}) const {
    detail::require_size(X.cols(), schema->features(), "a row of X", "features");
    detail::require(!schema->has_offset || offset.size() > 0 || X.rows() == 0,
                    "the model was fitted with an offset, so it needs one to predict");
    if (offset.size() > 0) detail::require_size(offset.size(), X.rows(), "the offset", "rows");
    detail::require(std::all_of(offset.data(), offset.data() + offset.size(),
                                [](double v) { return std::isfinite(v); }),
                    "the offset has a NaN or an infinity");
    // The slot of each feature in use, in a block of rows that stays in cache.
    std::vector<Index> used;
    std::vector<Index> slot(X.cols(), -1);
    const auto use = [&](Index j) {
      if (slot[j] >= 0) return;
      slot[j] = std::ssize(used);
      used.push_back(j);
    };
    for (const auto& term : main) use(term.feature);
    for (const auto& term : pairs) {
      use(term.first);
      use(term.second);
    }
    Eigen::VectorXd eta = detail::padded(offset, X.rows());
    std::vector<Batch> block(used.size());
    const detail::RowSource<Derived> source(X.derived());
    for (Index first = 0; first < X.rows(); first += detail::batch_rows) {
      const Index rows = std::min(detail::batch_rows, X.rows() - first);
      source.copy(first, rows, used, slot, block);
      const Batch values = evaluate(block, used, slot);
      for (Index i = 0; i < rows; ++i) {
        if (!std::isfinite(values[i])) require_finite(block, i, first, used);
        eta[first + i] += values[i];
      }
    }
    return eta;
  }

  /// The mean response for raw rows: a probability under the binomial family.
  template <class Derived>
  [[nodiscard]] Eigen::VectorXd predict(const Eigen::EigenBase<Derived>& X,
                                        const Eigen::VectorXd& offset = {}) const {
    Eigen::VectorXd eta = linear_predictor(X, offset);
    for (double& value : eta) value = Loss{schema->settings.family}.mean(value);
    return eta;
  }

 private:
  using Batch = detail::RowBatch;

  static void add(Batch& sum, double factor, const Batch& values) {
    for (Index i = 0; i < detail::batch_rows; ++i) sum[i] += factor * values[i];
  }

  /// It leaves the block centered.
  [[nodiscard]] Batch evaluate(std::vector<Batch>& block, const std::vector<Index>& used,
                               const std::vector<Index>& slot) const {
    Batch eta;
    eta.fill(intercept);
    for (const auto& [j, c] : main) add(eta, c, block[slot[j]]);
    if (pairs.empty()) return eta;
    for (const Index j : used) {
      const double center = schema->centers[j];
      for (double& value : block[slot[j]]) value -= center;
    }
    for (auto term = pairs.begin(); term != pairs.end();) {
      const Index first = term->first;
      Batch partners{};
      for (; term != pairs.end() && term->first == first; ++term) {
        add(partners, term->coefficient, block[slot[term->second]]);
      }
      const Batch& own = block[slot[first]];
      for (Index i = 0; i < detail::batch_rows; ++i) partners[i] *= own[i];
      add(eta, 1, partners);
    }
    return eta;
  }

  /// A NaN or an infinity in a feature in use always shows in eta, so only then are rows checked.
  void require_finite(const std::vector<Batch>& block, Index i, Index first_row,
                      const std::vector<Index>& used) const {
    for (std::size_t s = 0; s < used.size(); ++s) {
      if (!std::isfinite(block[s][i]))
        throw detail::not_finite(first_row + i, schema->name(used[s]));
    }
  }
};

}  // namespace quadnet
