// The products, one epoch of each solver, and what surrounds a fit. Times are wall-clock.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <sstream>

#include "cli/sheet.hpp"
#include "instances.hpp"
#include "quadnet/json.hpp"
#include "quadnet/sparse.hpp"

namespace quadnet {
namespace {

using benchmark::Counter;
using benchmark::State;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Makes Eigen draw the same table for the cases that are compared.
void same_draws() { std::srand(1); }

VectorXd response(const MatrixXd& x, Index more_effects = 0) {
  const VectorXd signal = x.col(0) + x.col(1).cwiseProduct(x.col(2)) -
                          x.col(3).cwiseProduct(x.col(4)) +
                          x.middleCols(5, more_effects).rowwise().sum();
  return signal + 0.5 * signal.norm() * VectorXd::Random(x.rows()).normalized();
}

/// The arguments are the instruction set, whether in double, and the threads, on 19,393 x 531.
template <class Product>
void time_product(State& state, const Product& product) {
  const auto set = static_cast<InstructionSet>(state.range(0));
  if (set > default_instruction_set()) return state.SkipWithError("not on this machine");
  constexpr Index n = 19'393;
  constexpr Index p = 531;
  Cpu backend(Table(MatrixXd::Random(n, p)), static_cast<int>(state.range(2)), set);
  std::vector<Standardizer> features(p);
  for (Index j = 0; j < p; ++j) features[j].feature = j;
  backend.standardize(features);
  for ([[maybe_unused]] auto iteration : state)
    product(backend, static_cast<Precision>(state.range(1)));
  state.counters["flops"] = Counter(n * p * p, Counter::kIsIterationInvariantRate);
}

void sweep(State& state) {
  const VectorXd v = VectorXd::Random(19'393);
  Sums sums;
  time_product(state, [&](const Cpu& backend, Precision precision) {
    backend.sweep(precision, v, {0, 532, 0, 532}, sums);
  });
}

void forward(State& state) {
  std::vector<Pair> pairs;
  for (std::int32_t j = 0; j < 532; ++j) {
    for (std::int32_t k = j; k < 532; ++k) pairs.push_back({j, k});
  }
  const VectorXd values = VectorXd::Random(std::ssize(pairs));
  VectorXd out;
  time_product(state, [&](const Cpu& backend, Precision precision) {
    backend.forward(precision, pairs, values, out);
  });
}

void product_arguments(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgsProduct({{0, 1, 2}, {0, 1}, {1, 2}})->ArgNames({"isa", "double", "threads"});
  benchmark->UseRealTime()->Unit(benchmark::kMillisecond);
}
BENCHMARK(sweep)->Apply(product_arguments);
BENCHMARK(forward)->Apply(product_arguments);

/// One pass from zero over all 5,150 terms of a 2,000 x 100 table.
void epoch(State& state, const Solver<Cpu>& prototype) {
  const MatrixXd x = MatrixXd::Random(2000, 100);
  const Problem<Cpu> problem(x, response(x));
  WorkingSet<Cpu> set(problem.design());
  detail::Gatekeeper<Cpu> gatekeeper(problem.design(), problem.gains(), set);
  gatekeeper.set_policy(Admission::everything);
  gatekeeper.admit(std::vector<Pair>{});
  detail::Estimate<Cpu> start(problem.design(), set);
  start.anchor_at({});
  const std::vector<TermPenalty> penalty(set.size(), {.l1 = 1e-3, .l2 = 0.1});
  const auto solver = prototype.clone();
  solver->prepare(set, penalty, 0);
  detail::Random random(0);
  const auto pass = [&] {
    detail::PassCounter passes{.limit = 1};
    Subproblem<Cpu> subproblem{set, penalty, start.point(), 0, random, passes};
    solver->minimize(subproblem);
  };
  pass();  // Lanczos runs once for a path, so it is not timed
  for ([[maybe_unused]] auto iteration : state) pass();
}
BENCHMARK_CAPTURE(epoch, cd, CoordinateDescent<Cpu>())->UseRealTime();
BENCHMARK_CAPTURE(epoch, cd_gram, CoordinateDescent<Cpu>({.gram = true}))->UseRealTime();
BENCHMARK_CAPTURE(epoch, pgd, Pgd<Cpu>())->UseRealTime();
BENCHMARK_CAPTURE(epoch, fista, Fista<Cpu>())->UseRealTime();
BENCHMARK_CAPTURE(epoch, cbpg, Cbpg<Cpu>())->UseRealTime();

void tiny_fit(State& state) {
  const MatrixXd x = MatrixXd::Random(100, 5);
  const VectorXd y = response(x);
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(fit(x, y, {.l1 = 0.05, .relative = true}));
}
BENCHMARK(tiny_fit)->UseRealTime()->Unit(benchmark::kMicrosecond);

/// A path at 1% density. The arguments are the rows, the features, how many more main effects the
/// response has, and whether X is sparse.
void sparse_path(State& state) {
  same_draws();
  const MatrixXd x = MatrixXd::Random(state.range(0), state.range(1)).unaryExpr([](double u) {
    return u > 0.98 ? 100 * (u - 0.97) : 0;
  });
  const Eigen::SparseMatrix<double> sparse = x.sparseView();
  const VectorXd y = response(x, state.range(2));
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(state.range(3) == 0
                                 ? fit_path(x, y)
                                 : fit_path(sparse_problem(sparse, y), Automatic<SparseBackend>()));
  }
}
BENCHMARK(sparse_path)
    ->ArgsProduct({{20'000}, {400}, {0, 20}, {0, 1}})
    ->ArgsProduct({{100'000}, {100}, {20}, {0, 1}})
    ->ArgsProduct({{5000}, {200}, {20}, {0, 1}})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

/// A path on 1,000,000 x 1,000 at 0.1% density, which would be 8 GB dense. Run it alone for its
/// peak memory.
void sparse_memory(State& state) {
  constexpr Index n = 1'000'000;
  Eigen::SparseMatrix<double> x(n, 1000);
  detail::Random random(1);
  for (Index j = 0; j < x.cols(); ++j) {
    x.startVec(j);
    for (Index i = 0; i < n; i += 1000)
      x.insertBack(i + static_cast<Index>(random.next() % 1000), j) = 1 + random.uniform();
  }
  x.finalize();
  const VectorXd y = response(x.leftCols(5));
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(fit_path(sparse_problem(x, y), Automatic<SparseBackend>()));
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_MB"] = detail::real(usage.ru_maxrss) / 1000;
}
BENCHMARK(sparse_memory)->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);

/// A path on 5,000 x 200 without (0) and with (1) weights from 0.5 to 1.5.
void weighted_path(State& state) {
  same_draws();
  const MatrixXd x = MatrixXd::Random(5000, 200);
  const VectorXd y = response(x, 20);
  Settings settings;
  if (state.range(0) == 1) settings.weights = 1 + 0.5 * Eigen::ArrayXd::Random(5000);
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(fit_path(x, y, {}, settings));
}
BENCHMARK(weighted_path)->Arg(0)->Arg(1)->UseRealTime()->Unit(benchmark::kMillisecond);

/// A path on 5,000 x 200 whose last fit has thousands of terms.
struct Fitted {
  MatrixXd x = MatrixXd::Random(5000, 200);
  Path path = fit_path(x, response(x), {.l1_ratio = 0.5});
};

void predict(State& state) {
  const Fitted fitted;
  const Model& model = fitted.path.fits.back().model;
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(model.predict(fitted.x));
  state.counters["terms"] = detail::real(model.size());
}
BENCHMARK(predict)->UseRealTime()->Unit(benchmark::kMillisecond);

/// Writing (0) and reading (1) a result.
void json(State& state) {
  const Result result = Fitted().path;
  std::stringstream saved;
  write_json(saved, result);
  for ([[maybe_unused]] auto iteration : state) {
    if (state.range(0) == 0) {
      write_json(saved.seekp(0), result);
    } else {
      saved.clear();
      benchmark::DoNotOptimize(read_json(saved.seekg(0)));
    }
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(saved.str()));
}
BENCHMARK(json)->Arg(0)->Arg(1)->UseRealTime()->Unit(benchmark::kMillisecond);

/// 20,000 x 100 numbers with this many decimals.
void read_csv(State& state) {
  const MatrixXd x = MatrixXd::Random(100, 20'000);
  std::string text;
  for (const auto& row : x.colwise())
    text += fmt::format("{:.{}f}\n", fmt::join(row.begin(), row.end(), ","), state.range(0));
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(cli::parse_delimited("table.csv", text, {}));
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}
BENCHMARK(read_csv)->Arg(2)->Arg(15)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace quadnet
