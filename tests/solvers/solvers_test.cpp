#include <Eigen/QR>

#include "instances.hpp"
#include "support/conformance.hpp"

namespace quadnet::test {
namespace {

/// Smooth curves sampled at nearby points, like a spectrum: nearly collinear.
Data spectra(Index n, Index p) {
  Draw draw(5);
  const MatrixXd factors = draw.normal(n, 4);
  Data data{1e-3 * draw.normal(n, p),
            draw.response(Family::gaussian,
                          factors.col(2) + factors.col(0).cwiseProduct(factors.col(1)), 0.05)};
  for (Index j = 0; j < p; ++j) {
    const double at = detail::real(j) / detail::real(p);
    data.x.col(j) += factors * Eigen::Vector4d(1, at, 0.3 * at * at, 0.1 * at * at * at);
  }
  return data;
}

/// The stored terms of a model, centered and scaled.
MatrixXd selected_columns(const StoredDesign& design, const Model& model) {
  MatrixXd z(design.terms()[0].values.size(), model.size());
  Index next = 0;
  for (const StoredDesign::Term& term : design.terms()) {
    const bool selected =
        term.first < 0 ? std::ranges::count(model.main, term.second, &MainEffect::feature) > 0
                       : std::ranges::any_of(model.pairs, [&](const Interaction& t) {
                           return t.first == term.first && t.second == term.second;
                         });
    for (Index i = 0; i < z.rows() && selected; ++i)
      z(i, next) = static_cast<double>((term.values[i] - term.center) / term.scale);
    next += selected ? 1 : 0;
  }
  return z;
}

}  // namespace

TEST_CASE("every solver and option reaches the same optimum") {
  std::vector<std::shared_ptr<Solver<Cpu>>> solvers;
  for (const bool a : {false, true}) {
    solvers.push_back(Fista<Cpu>({.working_set = a}).clone());
    for (const bool anderson : {false, true}) {
      solvers.push_back(Pgd<Cpu>({.working_set = a, .anderson = anderson}).clone());
      for (const Order order : {Order::cyclic, Order::random}) {
        solvers.push_back(Cbpg<Cpu>({.inertia = a, .order = order, .anderson = anderson}).clone());
        for (const bool gram : {false, true})
          solvers.push_back(CoordinateDescent<Cpu>({order, a, anderson, gram}).clone());
      }
    }
  }
  const Data data = example(60, 12);
  const Problem<Cpu> problem(data.x, data.y);
  const Penalty penalty = GENERATE(Penalty{0.05, 0}, Penalty{0, 0.3}, Penalty{0.02, 0.1, 0.2, 0});
  const Fit best = fit(problem, Automatic<Cpu>(), penalty, {.tolerance = 1e-4});
  for (const auto& solver : solvers) {
    const Fit found = fit(problem, *solver, penalty);
    CHECK(StoredDesign(data, {}).faults(found) == "");
    CHECK(distance(found.objective, best.objective) < 1e-5);
    CHECK(found.objective - found.gap.value() <= best.objective * (1 + 1e-8));
    CHECK(found.gap.value() < 1e-2 * found.objective);
  }
}

TEST_CASE("ridge and least squares match their closed forms") {
  const Data data = example(90, 5);
  const double l2 = GENERATE(0.0, 0.3);
  const Fit found = fit(data.x, data.y, {.l2 = l2});
  const MatrixXd z = selected_columns(StoredDesign(data, {}), found.model);
  REQUIRE(z.cols() == 20);
  const MatrixXd system = z.transpose().lazyProduct(z) + 90 * l2 * MatrixXd::Identity(20, 20);
  const VectorXd expected =
      (z * system.llt().solve(z.transpose() * data.y)).array() + data.y.mean();
  CHECK(distance(found.model.predict(data.x), expected) < 1e-7);
  CHECK(found.gap.has_value() == (l2 > 0));
}

TEST_CASE("the default solver goes deep among nearly collinear terms in few passes") {
  const Data data = spectra(80, 24);
  const Path path =
      fit_path(data.x, data.y, {.points = 30, .min_ratio = 1e-5}, {}, {.max_iterations = 500});
  CHECK(StoredDesign(data, {}).faults(path) == "");
  CHECK(StoredDesign(data, {}).faults(fit(data.x, data.y, {.l1 = 1e-5, .relative = true}, {},
                                          {.max_iterations = 2000})) == "");
}

TEST_CASE("dense solutions are optimal, under a strong ridge and a weak one") {
  const Data data = example(GENERATE(40, 900), 60);
  const Path path =
      fit_path(data.x, data.y, {.points = 4, .min_ratio = 0.01, .l2 = GENERATE(1e-3, 2.0)});
  CHECK(StoredDesign(data, {}).faults(path) == "");
}

TEST_CASE("far more collinear terms than rows, under a weak ridge, take few passes") {
  Draw draw(5);
  Data data{draw.normal(40, 3) * draw.normal(3, 30) + 0.03 * draw.normal(40, 30), {}};
  data.y = draw.response(Family::gaussian, data.x.col(0).cwiseProduct(data.x.col(1)), 0.1);
  Settings settings{.products = GENERATE(Products::centered, Products::raw)};
  if (GENERATE(false, true)) {
    settings.weights = draw.normal(40, 1).cwiseAbs();
    settings.product_bounds = {-0.002, infinity};
  }
  const Path path =
      fit_path(data.x, data.y, {.points = 12, .min_ratio = 1e-6, .l2 = 1e-4}, settings);
  CHECK(StoredDesign(data, settings).faults(path) == "");
  CHECK(path.fits.back().model.size() > 160);
  CHECK(path.fits.back().iterations < 40);
}

TEST_CASE("a lasso sheds a dense warm start among collinear terms") {
  const Data data = spectra(30, 40);
  const Fit dense = fit(data.x, data.y, {.l1 = 1e-5, .l2 = 1e-3, .relative = true});
  REQUIRE(dense.model.size() > 500);
  const Fit lasso =
      fit(data.x, data.y, {.l1 = 1e-5, .relative = true}, {}, {.warm_start = dense.model});
  CHECK(StoredDesign(data, {}).faults(lasso) == "");
  CHECK(lasso.model.size() < 60);
}

TEST_CASE("a tall path stays certified when it scouts, and skips sweeps and passes over the rows") {
  const Data data = example(12'000, 14);
  const Settings settings{.products = GENERATE(Products::centered, Products::raw),
                          .scaling = GENERATE(Scaling::bounded, Scaling::none)};
  Path path = fit_path(data.x, data.y, {.points = 60, .min_ratio = 0.003}, settings);
  std::erase_if(path.fits, [count = 0](const Fit&) mutable { return count++ % 3 != 0; });
  CHECK(StoredDesign(data, settings).faults(path) == "");
}

TEST_CASE("objectives are right on a factorial design, whose rounding errors all go one way") {
  constexpr Index n = 65'536;
  Draw draw(116);
  Data data{MatrixXd(n, 4), {}};
  for (Index j = 0; j < 4; ++j) {
    for (Index i = 0; i < n; ++i) data.x(i, j) = detail::real((i >> j) % 2);
  }
  VectorXd signal = data.x * draw.normal(4, 1);
  for (Index j = 0; j < 4; ++j)
    signal += draw.normal() * data.x.col(j).cwiseProduct(data.x.col((j + 1) % 4));
  data.y = draw.response(Family::gaussian, signal, 0.1);
  const Settings settings{.products = Products::raw};
  CHECK(StoredDesign(data, settings).faults(fit_path(data.x, data.y, {.points = 12}, settings)) ==
        "");
}

TEST_CASE("fits stay certified when idle terms leave the working set and come back") {
  const bool products = GENERATE(false, true);
  const Data data = products ? example(400, 30) : example(400, 500);
  const Settings settings{.interactions = products ? Interactions::all : Interactions::none};
  Fitter<Cpu> fitter(Problem<Cpu>(data.x, data.y, settings), Automatic<Cpu>());
  Path path{fitter.lambda_max()};
  for (const double depth : {0.002, 0.5, 0.3, 0.6, 0.2, 0.4, 0.1, 0.45, 0.05, 0.02, 0.002}) {
    path.fits.push_back(fitter.fit(resolve({depth, 0.01, {}, {}, true}, path.lambda_max, 1)));
  }
  CHECK(StoredDesign(data, settings).faults(path) == "");
}

TEST_CASE("a warm start serves as many fits as asked, and then the last fit does") {
  const Data data = example(200, 8);
  Fitter<Cpu> fitter(Problem<Cpu>(data.x, data.y), Automatic<Cpu>());
  const auto at = [&](double depth) { return resolve({depth * fitter.lambda_max()}, 1, 1); };
  fitter.start_from(fitter.fit(at(0.01)).model, 2);
  CHECK(fitter.fit(at(0.3)).iterations > 0);
  CHECK(fitter.fit(at(0.01)).iterations == 0);
  CHECK(fitter.fit(at(0.3)).iterations > 0);
  CHECK(fitter.fit(at(0.01)).iterations > 0);
}

TEST_CASE("scouting takes no passes from the fits of a tall path") {
  const Data data = example(12'000, 14);
  const Path path = fit_path(data.x, data.y, {.min_ratio = 0.003}, {}, {.max_iterations = 25});
  CHECK(path.converged());
  const auto passes = [](Index sum, const Fit& fit) { return sum + fit.iterations; };
  CHECK(std::accumulate(path.fits.begin(), path.fits.end(), Index{0}, passes) < 300);
}

TEST_CASE("a tolerance beyond doubles stalls, and does not use up the passes") {
  const Family family = GENERATE(Family::gaussian, Family::binomial);
  const Data data = example(83, 7, family);
  const Fit last = fit(data.x, data.y, {.l1 = 0.01}, {.family = family}, {.kkt = 1e-300});
  CHECK(last.stop == Stop::stalled);
  CHECK(last.kkt < 1e-12);
}

TEST_CASE("Lanczos finds the largest eigenvalue, and a low estimate corrects itself") {
  const VectorXd spectrum = VectorXd::LinSpaced(200, 0.1, 7);
  detail::Random random(1);
  const double estimate = detail::lanczos(
      200, [&](const VectorXd& d) -> VectorXd { return spectrum.cwiseProduct(d); }, random, 1e-6);
  CHECK(distance(estimate, 7) < 1e-4);
  detail::Lipschitz low(1.5, 1);
  CHECK(!low.confirm(7, 1, 1));
  CHECK(low.value(1) >= 7);
  CHECK(low.confirm(7, 1, 1));
}

TEST_CASE("the relaxed fit is a blend with least squares, also where the terms are singular") {
  Data data = example();
  data.x.col(4) = data.x.col(0);
  const Penalty penalty{.l1 = 0.1, .l2 = 0.2};
  const Fit found =
      fit(data.x, data.y, penalty, {}, {.debias = Debias::relaxed, .relaxation = 0.25});
  const MatrixXd z = selected_columns(StoredDesign(data, {}), found.model);
  const auto qr = z.colPivHouseholderQr();
  REQUIRE(qr.rank() < z.cols());
  const VectorXd least_squares = (z * qr.solve(data.y)).array() + data.y.mean();
  CHECK(distance(found.final_model().predict(data.x),
                 0.75 * found.model.predict(data.x) + 0.25 * least_squares) < 1e-8);
}

TEST_CASE("CLEAR follows the fit's derivative, and is least squares without a ridge") {
  const Data data = example();
  const Penalty penalty{.l1 = 0.1, .l2 = 0.2};
  const Fit found = fit(data.x, data.y, penalty, {}, {.tolerance = 1e-11, .debias = Debias::clear});
  const VectorXd fitted = found.model.predict(data.x);
  const VectorXd r = data.y - fitted;
  const VectorXd slope =
      (fit(data.x, data.y + 1e-4 * r, penalty, {}, {.tolerance = 1e-11}).model.predict(data.x) -
       fitted) /
      1e-4;
  CHECK(distance(found.final_model().predict(data.x),
                 fitted + slope.dot(r) / slope.squaredNorm() * slope) < 1e-6);

  const auto lasso = [&](Debias debias) {
    return fit(data.x, data.y, {.l1 = 0.1}, {}, {.debias = debias}).final_model().predict(data.x);
  };
  CHECK(distance(lasso(Debias::clear), lasso(Debias::relaxed)) < 1e-9);
}

TEST_CASE("a refit under bounds fits no worse than the model that it refits") {
  Data data = example(83, 4);
  data.x.col(1) = data.x.col(0) + 0.05 * Draw(2).normal(83, 1);
  data.y = 10 * data.x.col(0) - 9 * data.x.col(1);
  const Settings settings{.interactions = Interactions::none,
                          .main_bounds = std::vector<Bounds>(4, {0, infinity})};
  const Fit found = fit(data.x, data.y, {.l1 = 1e-3, .l2 = 0.1}, settings,
                        {.debias = GENERATE(Debias::relaxed, Debias::clear)});
  CHECK(found.model.main.at(1).feature == 1);
  CHECK((found.final_model().predict(data.x) - data.y).norm() <
        (found.model.predict(data.x) - data.y).norm());
  for (const MainEffect& term : found.final_model().main) CHECK(term.coefficient > 0);
}

TEST_CASE("a Poisson step that overflows is shortened") {
  const Fit two = fit(Eigen::Vector2d(1, 1), Eigen::Vector2d(2000, 2100), {.l1 = 1},
                      {.family = Family::poisson, .intercept = false});
  CHECK(distance(two.model.main.at(0).coefficient, std::log(2049)) < 1e-6);

  Draw draw(
      GENERATE(Catch::Generators::range(1, 13)));  // one huge row also makes the loss round badly
  Data data{MatrixXd::Zero(3000, 2), draw.response(Family::poisson, VectorXd::Zero(3000))};
  data.x.col(1) = draw.normal(3000, 1);
  data.x(0, 0) = 1;
  data.y[0] = 20'000;
  const Settings settings{.family = Family::poisson, .penalty_factors = {GENERATE(0.0, 1.0), 1}};
  CHECK(StoredDesign(data, settings).faults(fit(data.x, data.y, {.l1 = 0.01}, settings)) == "");
}

TEST_CASE("a tiny penalty factor does not loosen the stopping rule") {
  const Data data = example(83, 4);
  const auto objective = [&](double factor) {
    return fit(data.x, data.y, {.l1 = 0.1}, {.penalty_factors = {factor, 1, 1, 1}}).objective;
  };
  CHECK(distance(objective(1e-9), objective(0)) < 1e-5);
}

TEST_CASE("separable classes and a single class get finite, optimal fits") {
  Data data = example();
  const Settings settings{.family = Family::binomial};
  data.y = (data.x.col(0).array() > GENERATE(0.0, 100.0, -100.0)).cast<double>();
  const Path path = fit_path(data.x, data.y, {.points = 10, .min_ratio = 1e-5}, settings);
  CHECK(StoredDesign(data, settings).faults(path) == "");
  CHECK((path.fits.back().model.predict(data.x) - data.y).cwiseAbs().maxCoeff() < 0.05);
}

}  // namespace quadnet::test
