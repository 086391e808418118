#include <set>

#include "instances.hpp"
#include "support/conformance.hpp"

namespace quadnet::test {
namespace {

std::vector<Index> labels_by(Index rows, Index count, Index run) {
  std::vector<Index> labels(rows);
  for (Index i = 0; i < rows; ++i) labels[i] = i / run % count;
  return labels;
}

/// Held-out predictions from a separate fit on each fold's training rows.
VectorXd by_separate_fits(const Data& data, const std::vector<Index>& labels,
                          const Penalty& penalty, const Settings& settings) {
  VectorXd predicted(data.y.size());
  for (const Index fold : std::set(labels.begin(), labels.end())) {
    std::vector<Index> training = range(0, data.y.size());
    std::erase_if(training, [&](Index i) { return labels[i] == fold; });
    const Data rows = rows_of(data, training);
    const VectorXd all = fit(rows.x, rows.y, penalty, settings, tight).model.predict(data.x);
    for (Index i = 0; i < all.size(); ++i) predicted[i] = labels[i] == fold ? all[i] : predicted[i];
  }
  return predicted;
}

BatchScorer scorer_of(const std::function<double(double, double)>& score, Index& calls) {
  return [&calls, score](const Scored&, std::vector<Scored>& points) {
    for (Scored& point : points) point.score = score(point.l1, point.l2);
    calls += std::ssize(points);
    return true;
  };
}

}  // namespace

TEST_CASE("cross-validated scores equal those of separate fits on the training rows") {
  const Settings settings{.family = GENERATE(Family::gaussian, Family::binomial),
                          .products = GENERATE(Products::centered, Products::raw)};
  Data data = example(84, 6, settings.family);
  data.x.col(5).setZero();
  data.x(0, 5) = 1e12;  // constant in the training rows of its fold, and huge in the others
  const std::vector<std::vector<Index>> labels{labels_by(84, 4, 1), labels_by(84, 4, 7)};
  const Tuning cv = cross_validate(data.x, data.y,
                                   {.path = PathOptions{.points = 4, .min_ratio = 0.05},
                                    .l2 = {0.01, 0.5},
                                    .folds = {.labels = labels}},
                                   settings, tight);
  REQUIRE(cv.scores.size() == 8);
  for (const Scored& point : cv.scores) {
    Eigen::ArrayXd by_fold = Eigen::ArrayXd::Zero(8);
    for (Index repeat = 0; repeat < 2; ++repeat) {
      const VectorXd predicted =
          by_separate_fits(data, labels[repeat], {point.l1, point.l2}, settings);
      for (Index i = 0; i < 84; ++i)
        by_fold[4 * repeat + labels[repeat][i]] += std::pow(predicted[i] - data.y[i], 2) / 21;
      if (point.score == cv.best.score)
        CHECK(distance(cv.predictions.col(repeat), predicted) < 1e-6);
    }
    CHECK(distance(point.score, by_fold.mean()) < 1e-6);
    CHECK(distance(point.error, std::sqrt((by_fold - by_fold.mean()).square().sum() / 7 / 4)) <
          1e-5);
    CHECK(point.score >= cv.best.score);
    if (point.l2 == cv.best.l2 && point.l1 > cv.one_se.value().l1)
      CHECK(point.score > cv.best.score + cv.best.error);
  }
  CHECK(cv.one_se.value().score <= cv.best.score + cv.best.error);
  CHECK(cv.fit.penalty.l1 == cv.best.l1);
  CHECK(StoredDesign(data, settings).faults(cv.fit, tight) == "");
}

TEST_CASE("folds too large to stay resident score like separate fits, in both searches") {
  const Data data = example(1500, 75);  // each fold is allowed 34 MB for its Gram matrix
  const std::vector<Index> labels = labels_by(1500, 3, 1);
  const FoldOptions folds{.labels = {labels}};
  const Problem<Cpu> problem(data.x, data.y);
  REQUIRE(!detail::FoldScorer<Cpu>(problem, Automatic<Cpu>(), folds, {}, {}).resident());
  const Tuning cv = cross_validate(problem, Automatic<Cpu>(), {.folds = folds});
  const Tuning climbed =
      hill_climb(problem, Automatic<Cpu>(), {.start = L1L2{4 * cv.best.l1, 1e-3}, .folds = folds});
  CHECK(climbed.trace.size() > 1);
  CHECK(distance(climbed.best.score, cv.best.score) < 0.02);
  for (const Scored& point :
       {cv.best, cv.scores.back(), climbed.scores[0], climbed.scores[1], climbed.scores.back()}) {
    const VectorXd predicted = by_separate_fits(data, labels, {point.l1, point.l2}, {});
    CHECK(distance(point.score, (predicted - data.y).squaredNorm() / 1500) < 1e-3);
  }
}

/// Notes whether each new fitter has a Gram matrix before its solver has done anything.
struct GramSpy : CopyableSolver<Cpu, GramSpy> {
  explicit GramSpy(std::vector<bool>& notes) : found(&notes) {}
  void prepare(WorkingSet<Cpu>& set, std::span<const TermPenalty> penalty, Index ahead) override {
    if (std::exchange(fresh, false)) found->push_back(set.has_gram());
    solver.prepare(set, penalty, ahead);
  }
  void minimize(Subproblem<Cpu>& problem) override { solver.minimize(problem); }

  std::vector<bool>* found;
  bool fresh = true;
  Automatic<Cpu> solver;
};

TEST_CASE("a tall fold hands its Gram matrix on if it has room, and predicts as before") {
  const Data data = example(15'000, 8);
  const std::vector<Index> labels = labels_by(15'000, 3, 1);
  const Problem<Cpu> problem(data.x, data.y);
  std::vector<bool> found;
  const GramSpy spy(found);
  const bool resident = GENERATE(false, true);
  const bool room = GENERATE(false, true);
  const detail::FoldFitter<Cpu>::Shared shared{problem, spy, tight, 1, resident, room ? 1e6 : 100};
  detail::FoldFitter<Cpu> fold(shared, labels, 0);
  MatrixXd eta = MatrixXd::Zero(15'000, 3);
  for (const double l2 : {0.1, 1e-3}) {
    if (resident) fold.restart();
    const std::array path{resolve({0.5, l2}, 1, 1), resolve({0.1, l2}, 1, 1),
                          resolve({l2, l2}, 1, 1)};
    static_cast<void>(
        fold.run(path, detail::WarmStart::from_previous, eta, [](bool) { return true; }));
  }
  CHECK(found == std::vector{false, room});
  VectorXd expected = by_separate_fits(data, labels, {1e-3, 1e-3}, {});
  for (Index i = 0; i < 15'000; ++i) expected[i] *= labels[i] == 0 ? 1 : 0;
  CHECK(distance(eta.col(2), expected) < 1e-6);
}

TEST_CASE("integer weights equal repeated rows in cross-validation") {
  const Data data = example();
  const std::vector<Index> labels = labels_by(83, 3, 5);
  std::vector<Index> rows;
  std::vector<Index> repeated_labels;
  VectorXd weights(83);
  for (Index i = 0; i < 83; ++i) {
    weights[i] = detail::real(i % 3);
    rows.insert(rows.end(), i % 3, i);
    repeated_labels.insert(repeated_labels.end(), i % 3, labels[i]);
  }
  const Data repeated = rows_of(data, rows);
  CvOptions options{.path = PathOptions{.points = 4},
                    .folds = {.labels = {labels}},
                    .score = Score::named(GENERATE("mae", "correlation"))};
  const Tuning weighted = cross_validate(data.x, data.y, options, {.weights = weights}, tight);
  options.folds.labels = {repeated_labels};
  check_same_scores(weighted, cross_validate(repeated.x, repeated.y, options, {}, tight));
}

TEST_CASE("scores match values worked by hand") {
  HeldOut rows{Eigen::Array4d(0, 0, 1, 1),
               Eigen::Array4d(0.1, 0.5, 0.5, 0.8),
               {},
               Eigen::Array4d::Constant(0.25),
               Family::binomial};
  rows.linear_predictor = (rows.prediction / (1 - rows.prediction)).log();
  CHECK(distance(Score::named("mse").of(rows), 0.1375) < 1e-14);
  CHECK(distance(Score::named("mae").of(rows), 0.325) < 1e-14);
  CHECK(distance(Score::named("auc").of(rows), 0.875) < 1e-14);
  CHECK(distance(Score::named("correlation").of(rows), 0.35 / std::sqrt(0.2475)) < 1e-14);
  CHECK(distance(Score::named("deviance").of(rows), -std::log(0.9 * 0.5 * 0.5 * 0.8) / 2) < 1e-14);
  rows.prediction.setConstant(0.1);
  CHECK(Score::named("correlation").of(rows) == 0);
  CHECK(distance(Loss{Family::poisson}.deviance(3, 0), 2 * (3 * std::log(3) - 2)) < 1e-14);
}

TEST_CASE("folds are even, keep groups together, and spread the classes") {
  const VectorXd ones = VectorXd::Ones(40);
  const VectorXd y = (Eigen::ArrayXd::LinSpaced(40, 0, 39) < 5).cast<double>();
  const std::vector<Index> stratified = Folds({.count = 5, .stratify = true}, y, ones).of(0);
  CHECK(std::set(stratified.begin(), stratified.begin() + 5).size() == 5);
  const std::vector<Index> grouped =
      Folds({.count = 5, .groups = labels_by(40, 10, 4)}, y, ones).of(0);
  for (Index i = 0; i < 40; ++i) {
    CHECK(grouped[i] == grouped[i / 4 * 4]);
    CHECK(std::ranges::count(grouped, grouped[i]) == 8);
    CHECK(std::ranges::count(stratified, stratified[i]) == 8);
  }
  // SplitMix64's published first output for seed 0, on which every platform's folds rest.
  CHECK(detail::Random(0).next() == 0xe220a8397b1dcdafU);
  const Folds twice({.repeats = 2}, y, ones);
  CHECK(twice.of(0) != twice.of(1));
  CHECK(twice.of(0) == Folds({}, y, ones).of(0));
  CHECK_REFUSED("more folds (41) than rows (40)", Folds({.count = 41}, y, ones));
  CHECK_REFUSED("two different", Folds({.labels = {std::vector<Index>(40)}}, y, ones));
}

TEST_CASE("the climb follows its rule on any function, and scores each point once") {
  Index calls = 0;
  ScoreCache cache;
  const auto bowl =
      scorer_of([](double a, double b) { return -std::abs(a - 0.7) - std::abs(b - 0.02); }, calls);
  const Climb done = climb(bowl, {0.4, 0.1},
                           {.step = L1L2{0.1, 0.1}, .gain = 0.01, .higher_is_better = true}, cache);
  REQUIRE(done.trace.size() == 4);
  CHECK(distance(done.trace[1].l2, 0.05) < 1e-12);  // the step was cut to keep l2 positive
  CHECK(distance(done.trace[3].l1, 0.7) < 1e-12);
  CHECK(distance(done.trace[3].l2, 0.025) < 1e-12);
  CHECK(calls == cache.size());
  CHECK(calls == std::ssize(done.scores));
  CHECK(calls == 1 + 8 + 7 + 7 + 3);

  ScoreCache other;
  const auto far = scorer_of(
      [](double a, double b) {
        return 1 + std::abs(std::log(a / 1e-3)) + std::abs(std::log(b / 100));
      },
      calls);
  const Scored best = climb(far, {10, 1e-4}, {}, other).trace.back();
  CHECK(std::abs(std::log(best.l1 / 1e-3)) < 0.2);
  CHECK(std::abs(std::log(best.l2 / 100)) < 0.6);
}

TEST_CASE("a climb that is cancelled at once keeps a start that was cached") {
  const BatchScorer cancel = [](const Scored&, std::vector<Scored>&) { return false; };
  ScoreCache cache;
  CHECK(climb(cancel, {1, 1}, {}, cache).trace.empty());
  cache.insert({1, 1, 5});
  const Climb done = climb(cancel, {1, 1}, {}, cache);
  CHECK(done.cancelled);
  CHECK(done.trace.at(0).score == 5);
  CHECK(done.scores.size() == 1);
}

TEST_CASE("a cache serves a later search on the same folds, and no other") {
  const Data data = example();
  ScoreCache cache;
  ClimbOptions options{
      .start = L1L2{0.3, 0.1}, .folds = {.count = 4, .repeats = 2}, .cache = &cache};
  const Tuning first = hill_climb(data.x, data.y, options);
  Index fits = 0;
  const Tuning second =
      hill_climb(data.x, data.y, options, {}, {.progress = [&](Progress) { return ++fits > 0; }});
  CHECK(fits == 0);
  CHECK(second.best.score == first.best.score);
  CHECK(first.best.score < first.trace[0].score);
  CHECK_REFUSED("other data", hill_climb(data.x.leftCols(5), data.y, options));
  options.folds.seed = 1;
  CHECK_REFUSED("other data", hill_climb(data.x, data.y, options));
}

TEST_CASE("with no options, both searches come within 5% of a dense grid") {
  Data data = example(120, 6);
  if (GENERATE(false, true))
    data.y = data.x.col(0).cwiseProduct(data.x.col(1)) + 1e-3 * Draw(9).normal(120, 1);
  const Tuning dense =
      cross_validate(data.x, data.y,
                     {.path = PathOptions{.points = 120, .min_ratio = 1e-5},
                      .l2 = {1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1}});
  CHECK(cross_validate(data.x, data.y).best.score < 1.05 * dense.best.score);
  CHECK(hill_climb(data.x, data.y, {.folds = {.repeats = 1}}).best.score < 1.05 * dense.best.score);
}

TEST_CASE("tuning reports edges, folds that did not converge, and cancellation") {
  const Data data = example();
  CHECK(cross_validate(data.x, data.y, {.path = PathOptions{.points = 3, .min_ratio = 0.5}})
            .best_on_edge);
  CHECK(!cross_validate(data.x, data.y, {.path = PathOptions{.points = 30, .min_ratio = 1e-3}})
             .best_on_edge);
  const Tuning cut =
      cross_validate(data.x, data.y, {.path = PathOptions{.points = 3}}, {}, {.max_iterations = 1});
  CHECK(cut.scores.back().unconverged == 10);
  CHECK(!cut.converged());
  const Tuning partial = cross_validate(data.x, data.y, {}, {},
                                        {.progress = [](Progress at) { return at.done < 100; }});
  CHECK(partial.cancelled);
  CHECK(partial.scores.size() == 8);
  CHECK(partial.fit.converged());
  CHECK(cross_validate(data.x, VectorXd::Constant(83, 2.5)).best.score == 0);
}

TEST_CASE("tuning does not depend on the number of threads, and passes exceptions on",
          "[threads]") {
  const Data data = example(150, 12);
  const auto scores = [&](int threads) {
    std::vector<double> all;
    for (const Scored& point :
         hill_climb(data.x, data.y, {.folds = {.count = 3, .repeats = 2}}, {.threads = threads})
             .scores)
      all.push_back(point.score);
    return all;
  };
  CHECK(scores(1) == scores(3));
  const FitOptions throwing{
      .progress = [](Progress) -> bool { throw std::invalid_argument("mine"); }};
  CHECK_REFUSED("mine", cross_validate(data.x, data.y, {}, {.threads = 2}, throwing));
  const Score worst{
      "worst", [](const HeldOut& rows) { return (rows.y - rows.prediction).abs().maxCoeff(); }};
  const Tuning own = cross_validate(data.x, data.y, {.l2 = {0.1}, .score = worst});
  CHECK(own.best.score == (data.y - own.predictions.col(0)).cwiseAbs().maxCoeff());
}

}  // namespace quadnet::test
