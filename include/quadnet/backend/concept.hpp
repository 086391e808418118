// The backend policy: storage for the rows, and the few operations that touch them.
// docs/architecture.md says how to write one.
#pragma once

#include <concepts>
#include <span>
#include <vector>

#include "quadnet/backend/communicator.hpp"
#include "quadnet/backend/types.hpp"

namespace quadnet {

/// A symmetric matrix that grows with the working set.
template <class G>
concept GramMatrix = requires(G gram, const G fixed, const Sums& rows, const Eigen::VectorXd& d,
                              std::span<const std::int32_t> indices, const Epoch& epoch,
                              Eigen::VectorXd& gradient) {
  { fixed.size() } -> std::same_as<Index>;
  /// Adds the last `rows.rows()` rows and columns. Only the lower triangle is read.
  gram.append(rows);
  { fixed.submatrix(indices) } -> std::same_as<Eigen::MatrixXd>;
  /// G d, with at most 40 roundings in the matrix's own precision along any sum.
  { fixed.multiply(d) } -> std::same_as<Eigen::VectorXd>;
  /// Runs the epoch, and subtracts G (change of beta) from the gradient.
  fixed.descend(epoch, gradient);
};

/// The optional extra of a Gram matrix: about `most` steps of descent, each on a term that violates
/// by more than `goal` times the allowed amount, and nearly the most. It takes no notice of the
/// epoch's order, ends early if there is no such term, and returns the steps that it took.
template <class G>
concept DescendsGreedily = requires(const G fixed, double goal, Index most,
                                    Eigen::VectorXd& gradient) {
  { fixed.descend_greedily(Epoch{}, goal, most, gradient) } -> std::same_as<Index>;
};

namespace detail {

/// The simplest step for `map` and `reduce`.
struct Product {
  QUADNET_HOST_DEVICE double operator()(double a) const { return a; }
  QUADNET_HOST_DEVICE double operator()(double a, double b) const { return a * b; }
  QUADNET_HOST_DEVICE double operator()(double a, double b, double c) const { return a * b * c; }
};

}  // namespace detail

/// `Vector` holds one double for each local row. Lists of pairs are sorted and have no repeats.
template <class B>
concept Backend = GramMatrix<typename B::Gram> && std::floating_point<typename B::Scalar> &&
    requires(B backend, const B fixed, typename B::Vector out, const typename B::Vector v,
             Precision precision, Panel panel, Sums& sums, const Eigen::VectorXd& values,
             std::span<const Pair> pairs, std::span<const Column> columns,
             std::span<const Index> rows, std::vector<Standardizer> standardizers) {
  /// The raw local rows, on the host.
  { fixed.table().rows() } -> std::same_as<Index>;
  { fixed.communicator() } -> Communicator;
  /// A backend of some of the local rows, not yet standardized, on at most so many threads.
  { fixed.select(rows, 1) } -> std::same_as<B>;
  /// The threads that work on the host may use.
  { fixed.threads() } -> std::same_as<int>;
  /// How many fits may run at once, each on a backend from `select`.
  { fixed.concurrency() } -> std::same_as<int>;
  { fixed.costs() } -> std::same_as<Costs>;
  /// Any sum's error is at most this times the sum of its terms' magnitudes.
  { fixed.rounding(precision) } -> std::same_as<double>;

  { fixed.upload(values) } -> std::same_as<typename B::Vector>;
  /// out_i = step(v_i, ...), and the sum of step(v_i, ...).
  fixed.map(out, detail::Product{}, v, v);
  { fixed.reduce(detail::Product{}, v, v) } -> std::same_as<double>;

  /// Statistics under the weights v. A feature with a NaN or an infinity gets a NaN mean.
  { fixed.summarize(v) } -> std::same_as<std::vector<FeatureSummary>>;
  /// Defines u_1..u_p. Everything below needs it.
  backend.standardize(standardizers);

  fixed.sweep(precision, v, panel, sums);
  /// The sum of v u_j u_k for each pair.
  { fixed.sums(precision, v, pairs) } -> std::same_as<Eigen::VectorXd>;
  /// The sums of v z and of v z^2 for each column, in double.
  { fixed.moments(v, columns) } -> std::same_as<Moments>;
  /// out = the sum over pairs of value * u_j u_k.
  fixed.forward(precision, pairs, values, out);
  /// Rows from the given one on of the lower triangle of Z' diag(v) Z.
  fixed.gram_rows(precision, v, columns, Index{}, sums);

  { fixed.make_gram(precision) } -> std::same_as<typename B::Gram>;
  /// The most bytes that a Gram matrix should take.
  { fixed.gram_budget() } -> std::same_as<double>;
};

/// The optional extra of a backend that has all rows in local memory: an epoch of descent that
/// needs no Gram matrix. It builds up `change` = v .* Z (beta - start), so that a term's gradient
/// is its gradient at the start less z' change.
template <class B>
concept DescendsOnRows = Backend<B> &&
    requires(const B fixed, typename B::Vector change, const typename B::Vector v,
             std::span<const Column> columns, const Eigen::VectorXd& gradient) {
  fixed.descend(Precision{}, v, columns, Epoch{}, gradient, change);
};

}  // namespace quadnet
