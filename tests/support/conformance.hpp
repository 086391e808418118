// The suite that every backend must pass: each operation against the stored columns, and then each
// solver and the tuner. `make` turns a dense matrix into a backend.
#pragma once

#include <memory>

#include "quadnet/solvers/cbpg.hpp"
#include "quadnet/tuning/hill_climb.hpp"
#include "support/catch.hpp"
#include "support/stored_design.hpp"

namespace quadnet::test {

/// Random features, stored standardized as u with the constant in front, and lists of their terms.
struct Stored {
  MatrixXd x, u;
  VectorXd v;
  std::vector<Standardizer> standardizers;

  Stored(Index n, Index p) {
    Draw draw(7);
    x = draw.normal(n, p).unaryExpr([](double value) { return value < 0 ? 0 : value; });
    v = draw.normal(n, 1);
    u = MatrixXd::Ones(n, p + 1);
    for (Index j = 1; j <= p; ++j) {
      const Standardizer& s =
          standardizers.emplace_back(Standardizer{p - j, j == 2 ? 3.0 : 0.4, 1 + draw.uniform()});
      u.col(j) = (x.col(s.feature).array() - s.center) * s.inverse_scale;
    }
  }

  /// One pair in every `stride`.
  [[nodiscard]] std::vector<Pair> pairs(int stride) const {
    std::vector<Pair> list;
    for (std::int32_t j = 0, count = 0; j < u.cols(); ++j) {
      for (std::int32_t k = j; k < u.cols(); ++k) {
        if (count++ % stride == 0) list.push_back({j, k});
      }
    }
    return list;
  }

  [[nodiscard]] static std::vector<Column> columns(const std::vector<Pair>& pairs, bool shifted) {
    std::vector<Column> list;
    for (const Pair pair : pairs)
      list.push_back(shifted ? Column{pair, 0.1 * pair.j, -0.3, 0.7, 0.5} : Column{pair});
    return list;
  }

  [[nodiscard]] MatrixXd matrix(const std::vector<Column>& columns) const {
    MatrixXd z(u.rows(), columns.size());
    for (Index t = 0; t < z.cols(); ++t) {
      const Column& c = columns[t];
      const auto u_j = u.col(c.pair.j).array();
      const auto u_k = u.col(c.pair.k).array();
      z.col(t) =
          ((u_j + c.shift_j) * (u_k + c.shift_k) - c.shift_j * c.shift_k - c.center) * c.scale;
    }
    return z;
  }

  /// a' diag(v) b.
  [[nodiscard]] MatrixXd cross(const MatrixXd& a, const MatrixXd& b) const {
    return a.transpose().lazyProduct((v.asDiagonal() * b).eval());
  }
};

template <Backend B>
void check_summaries(const B& backend, const Stored& stored) {
  const VectorXd w = stored.v.cwiseAbs() / stored.v.cwiseAbs().sum();
  const std::vector<FeatureSummary> summaries = backend.summarize(backend.upload(w));
  for (Index j = 0; j < stored.x.cols(); ++j) {
    const Eigen::ArrayXd x = stored.x.col(j);
    const double mean = w.dot(x.matrix());
    CHECK(distance(summaries[j].mean, mean) < 1e-13);
    CHECK(std::abs(summaries[j].deviation - std::sqrt(w.dot((x - mean).square().matrix()))) <
          1e-13);
    CHECK(summaries[j].min == x.minCoeff());
    CHECK(summaries[j].max == x.maxCoeff());
    CHECK(summaries[j].interior == (x > x.minCoeff() && x < x.maxCoeff()).any());
  }
}

template <Backend B>
void check_sweep(const B& backend, const Stored& stored, Precision precision, const Panel& panel) {
  const auto side = [&](Index first, Index end, bool squared) -> MatrixXd {
    return stored.u.middleCols(first, end - first).array().pow(squared ? 2 : 1);
  };
  const MatrixXd a = side(panel.first_row, panel.end_row, panel.square_rows);
  const MatrixXd b = side(panel.first_column, panel.end_column, panel.square_columns);
  const MatrixXd expected = stored.cross(a, b);
  // The screening relies on the backend's own bound. Doubles also get room for the test's
  // rounding.
  const MatrixXd bound =
      (backend.rounding(precision) + 1e-14) *
      (a.cwiseAbs().transpose() * stored.v.cwiseAbs().asDiagonal()).lazyProduct(b.cwiseAbs());
  Sums sums;
  backend.sweep(precision, backend.upload(stored.v), panel, sums);
  Index wrong = 0;
  for (Index i = 0; i < panel.rows(); ++i) {
    for (Index k = std::max<Index>(0, panel.first_row + i - panel.first_column);
         k < panel.columns(); ++k) {
      wrong += std::abs(sums(i, k) - expected(i, k)) <= bound(i, k) ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

template <Backend B>
void check_sweeps(const B& backend, const Stored& stored, Precision precision) {
  const Index size = stored.u.cols();
  for (const Panel& panel : {Panel{0, size, 0, size}, Panel{0, 1, 0, size},
                             Panel{1, size / 2 + 1, size / 3, size, true, false},
                             Panel{size / 2, size, size / 2, size, true, true}}) {
    check_sweep(backend, stored, precision, panel);
  }
}

template <Backend B>
void check_list(const B& backend, const Stored& stored, const std::vector<Pair>& pairs,
                Precision precision, double tolerance) {
  const auto v = backend.upload(stored.v);
  const MatrixXd z = stored.matrix(Stored::columns(pairs, false));
  CHECK(distance(backend.sums(precision, v, pairs), z.transpose() * stored.v) < tolerance);

  const VectorXd values = Draw(2).normal(z.cols(), 1);
  typename B::Vector error;
  backend.forward(precision, pairs, values, error);
  const VectorXd expected = z * values;
  backend.map(error, detail::AddMultiple{-1}, error, backend.upload(expected));
  CHECK(std::sqrt(backend.reduce(detail::Product{}, error, error)) < tolerance * expected.norm());

  for (const bool shifted : {false, true}) {
    std::vector<Column> columns = Stored::columns(pairs, shifted);
    detail::Random(6).shuffle(std::span(columns));  // a working set's are in no order
    const Moments moments = backend.moments(v, columns);
    CHECK(distance(moments.row(0), stored.v.transpose() * stored.matrix(columns)) < 1e-12);
    CHECK(distance(moments.row(1), stored.v.transpose() * stored.matrix(columns).cwiseAbs2()) <
          1e-12);
  }
}

template <Backend B>
void check_gram(const B& backend, Stored stored, Precision precision, double tolerance) {
  stored.v = stored.v.cwiseAbs();
  std::vector<Column> columns = Stored::columns(stored.pairs(1), true);
  columns.resize(std::min<std::size_t>(columns.size(), 139));
  const MatrixXd expected = stored.cross(stored.matrix(columns), stored.matrix(columns));
  const Index m = expected.rows();
  auto gram = backend.make_gram(precision);
  for (const Index end : {Index{1}, m / 3 + 1, m}) {
    Sums rows;
    backend.gram_rows(precision, backend.upload(stored.v), std::span(columns).first(end),
                      gram.size(), rows);
    gram.append(rows);
  }
  std::vector<std::int32_t> order(m);
  std::iota(order.begin(), order.end(), 0);
  CHECK(distance(gram.submatrix(order), expected) < tolerance);
  VectorXd beta = Draw(3).normal(m, 1);
  CHECK(distance(gram.multiply(beta), expected * beta) < tolerance);

  detail::Random(4).shuffle(std::span(order));
  const VectorXd curvature = expected.diagonal();
  const std::vector<TermPenalty> penalty(m, {.l1 = 0.3 * curvature[0], .l2 = 1, .upper = 1.5});
  const VectorXd start = Draw(5).normal(m, 1).cwiseProduct(curvature);
  VectorXd serial_beta = beta;
  VectorXd serial_gradient = start;
  for (const std::int32_t t : order) {
    const double next = penalty[t].step(serial_beta[t], serial_gradient[t], curvature[t]);
    serial_gradient -= (next - std::exchange(serial_beta[t], next)) * expected.col(t);
  }
  const auto epoch = [&](VectorXd& b) {
    return Epoch{order, penalty, {curvature.data(), order.size()}, {b.data(), order.size()}};
  };
  if constexpr (DescendsOnRows<B>) {
    VectorXd on_rows = beta;
    typename B::Vector change;
    backend.descend(precision, stored.v, columns, epoch(on_rows), start, change);
    CHECK(distance(on_rows, serial_beta) < 30 * tolerance);
    CHECK(distance(start - stored.matrix(columns).transpose() * change, serial_gradient) <
          30 * tolerance);
  }
  VectorXd gradient = start;
  gram.descend(epoch(beta), gradient);
  CHECK(distance(beta, serial_beta) < 30 * tolerance);
  CHECK(distance(gradient, serial_gradient) < 30 * tolerance);
  if constexpr (DescendsGreedily<decltype(gram)>) {
    const VectorXd from = beta;
    const double goal = 1e-3 * detail::worst_violation(penalty, beta, gradient);
    gram.descend_greedily(epoch(beta), goal, 1'000'000, gradient);
    CHECK(distance(gradient, serial_gradient - expected * (beta - from)) < 300 * tolerance);
    CHECK(detail::worst_violation(penalty, beta, gradient) <= 1.02 * goal);
    CHECK(gram.descend_greedily(epoch(beta), 1.1 * goal, 100, gradient) == 0);
  }
}

/// No size here is a multiple of a tile, a block or a vector.
template <class Make>
void check_operations(const Make& make) {
  for (const auto& [n, p] : {std::pair<Index, Index>{1, 2}, {37, 5}, {1091, 37}}) {
    INFO(n << " x " << p);
    const Stored stored(n, p);
    MatrixXd padded(n + 2, p);
    padded << MatrixXd::Constant(1, p, NAN), stored.x, MatrixXd::Constant(1, p, NAN);
    auto backend = make(padded).select(range(1, n + 1), 2);
    check_summaries(backend, stored);
    backend.standardize(stored.standardizers);
    for (const Precision precision : {Precision::search, Precision::exact}) {
      const double tolerance = backend.rounding(precision) > 1e-9 ? 2e-5 : 1e-12;
      check_sweeps(backend, stored, precision);
      for (const int stride : {1, 3, 23}) {  // as a matrix product, in tiles, and term by term
        check_list(backend, stored, stored.pairs(stride), precision, tolerance);
      }
      check_gram(backend, stored, precision, tolerance);
    }
  }
}

template <Backend B>
std::vector<std::shared_ptr<Solver<B>>> all_solvers() {
  return {Automatic<B>().clone(), CoordinateDescent<B>().clone(), Pgd<B>().clone(),
          Fista<B>().clone(), Cbpg<B>().clone()};
}

template <class Make>
void check_solvers(const Make& make) {
  using B = decltype(make(MatrixXd()));
  for (const Family family : {Family::gaussian, Family::binomial, Family::poisson}) {
    Data data = example(83, 7, family);
    data.x = data.x.cwiseMax(0);
    Settings settings{.family = family,
                      .products = family == Family::poisson ? Products::centered : Products::raw};
    settings.weights = Draw(1).normal(83, 1).cwiseMax(-0.8).array() + 0.8;
    settings.offset = 0.2 * Draw(2).normal(83, 1);
    const Problem<B> problem(make(data.x), data.y, settings);
    for (const auto& solver : all_solvers<B>()) {
      const Path path = fit_path(problem, *solver, {.points = 6, .min_ratio = 0.03, .l2 = 0.01});
      CHECK(StoredDesign(data, settings).faults(path) == "");
    }
  }
}

/// `expected` is the CPU's cross-validation of `example()` with `tuner_options()`.
inline CvOptions tuner_options() {
  return {
      .path = PathOptions{.points = 5, .min_ratio = 0.05}, .l2 = {0.01, 1}, .folds = {.count = 3}};
}
inline const FitOptions tight{.tolerance = 1e-8};

inline void check_same_scores(const Tuning& actual, const Tuning& expected) {
  REQUIRE(actual.scores.size() == expected.scores.size());
  for (std::size_t i = 0; i < actual.scores.size(); ++i) {
    CHECK(distance(actual.scores[i].l1, expected.scores[i].l1) < 1e-9);
    CHECK(distance(actual.scores[i].score, expected.scores[i].score) < 1e-6);
    CHECK(distance(actual.scores[i].error, expected.scores[i].error) < 1e-5);
  }
}

}  // namespace quadnet::test
