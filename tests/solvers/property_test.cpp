// Random shapes, scales, degenerate columns, settings and solvers, each judged on the stored
// design. QUADNET_CASES sets how many, and QUADNET_FIRST_CASE the first seed.
#include <cstdlib>

#include "instances.hpp"
#include "support/conformance.hpp"

namespace quadnet::test {
namespace {

void spoil_column(Draw& draw, MatrixXd& x, Index j) {
  auto column = x.col(j);
  const Index other = draw.between(0, j);
  switch (draw.between(0, 14)) {
    case 0:
      column.setConstant(draw.chance(0.5) ? 0 : 0.1);
      break;
    case 1:
      column = x.col(other).eval();
      break;
    case 2:
      column = (1 - 2 * x.col(other).array()).eval();
      break;
    case 3:
      column = (column.array() > 0).cast<double>();
      break;
    case 4:
      column = (column.array() > 1.5).cast<double>();
      break;
    case 5:
      column = column.array().round().min(2).max(0);
      break;
    case 6:
      column = (1.5 * column.array()).exp();
      break;
    case 7:
      column = (x.col(other) + 0.05 * column).eval();
      break;
    default:
      break;
  }
}

Settings draw_settings(Draw& draw, Index n, Index p) {
  Settings s{
      .family = draw.chance(0.6) ? Family::gaussian : static_cast<Family>(draw.between(1, 2)),
      .interactions =
          draw.chance(0.6) ? Interactions::all : static_cast<Interactions>(draw.between(1, 2)),
      .products = static_cast<Products>(draw.chance(0.3)),
      .scaling = static_cast<Scaling>(draw.between(0, 2)),
      .intercept = draw.chance(0.8),
      .loss_scale = static_cast<LossScale>(draw.chance(0.2)),
      .interaction_factor = draw.chance(0.8) ? 1 : 0.3 + 3 * draw.uniform(),
      .threads = 1};
  if (draw.chance(0.3)) {
    s.weights = draw.normal(n, 1).cwiseMax(-1).array() + 1;
    s.weights[0] = 1;
  }
  if (draw.chance(0.2)) s.offset = 0.5 * draw.normal(n, 1);
  const bool factors = draw.chance(0.2);
  const bool bounded = draw.chance(0.2);
  const bool subsets = draw.chance(0.2);
  for (Index j = 0; j < p; ++j) {
    if (factors) s.penalty_factors.push_back(j == 0 && n > 20 ? 0 : 0.2 + 3 * draw.uniform());
    if (bounded)
      s.main_bounds.push_back({draw.chance(0.5) ? 0 : -0.3, draw.chance(0.5) ? infinity : 0.2});
    if (subsets && draw.chance(0.5)) s.interact.push_back(j);
    if (!s.interact.empty() && draw.chance(0.3)) s.interact_with.push_back(draw.between(0, p - 1));
    if (subsets) s.feature_groups.push_back(j / 2);
  }
  if (bounded && draw.chance(0.5)) s.product_bounds = {0, draw.chance(0.5) ? infinity : 0.1};
  return s;
}

/// A first-order solver may run out of iterations if it says so. That is counted in `cut_off`, and
/// the default solver must then solve the case.
template <class T>
std::string faults_of_case(Draw& draw, Index& cut_off) {
  const Index n =
      draw.chance(0.15) ? draw.between(1, 6) : draw.between(7, draw.chance(0.1) ? 700 : 70);
  const Index p = draw.between(1, draw.chance(0.1) ? 22 : 8);
  const Settings settings = draw_settings(draw, n, p);
  Data data{draw.normal(n, p), {}};
  for (Index j = 0; j < p; ++j) spoil_column(draw, data.x, j);
  const VectorXd signal = data.x.col(0) + data.x.col(p / 2).cwiseProduct(data.x.col(p - 1));
  data.y = draw.response(settings.family, signal, draw.chance(0.1) ? 0 : 0.5);
  if (draw.chance(0.03)) data.y.setConstant(data.y[0]);

  // The first-order solvers need a bounded condition number. The default must cope with anything.
  const Index solver = draw.chance(0.6) ? 0 : draw.between(1, 4);
  const bool any_units = settings.scaling != Scaling::none || solver == 0;
  if (settings.family == Family::gaussian)
    data.y = (data.y.array() + (draw.chance(0.2) ? 1000 : 0)) * std::pow(10, 3 * draw.normal());
  for (Index j = 0; j < p && any_units; ++j) {
    const double decades = settings.scaling == Scaling::none ? 0.7 : 4;
    if (draw.chance(0.2)) data.x.col(j).array() += solver == 0 ? 30 : 2;
    if (draw.chance(0.3)) data.x.col(j) *= std::pow(10, decades * draw.normal());
  }
  PathOptions grid{.points = draw.between(2, 8),
                   .min_ratio = solver == 0 && draw.chance(0.3) ? 1e-4 : 0.02};
  if (draw.chance(0.5)) grid.l2 = std::pow(10, -4 * draw.uniform());
  if (solver == 0 && settings.family == Family::gaussian && draw.chance(0.1))
    grid = {.l1 = {0, 1, 0.1}, .l2 = grid.l2};

  using B = CpuBackend<T>;
  const Problem<B> problem(data.x, data.y, settings);
  Path path = fit_path(problem, *all_solvers<B>()[solver], grid);
  if (solver != 0 && std::ranges::count(path.fits, Stop::max_iterations, &Fit::stop) > 0) {
    ++cut_off;
    path = fit_path(problem, Automatic<B>(), grid);
  }
  const std::string faults = StoredDesign(data, settings).faults(path);
  return faults.empty() ? ""
                        : std::to_string(n) + " x " + std::to_string(p) + ", family " +
                              std::to_string(static_cast<int>(settings.family)) + ", solver " +
                              std::to_string(solver) + ": " + faults;
}

/// Here few passes are in double, and the objectives between them rest on the Gram matrix.
std::string faults_of_tall_case(Draw& draw) {
  const Index n = draw.between(5'100, draw.chance(0.2) ? 30'000 : 9'000);
  const Index p = draw.between(1, 9);
  Settings settings = draw_settings(draw, n, p);
  settings.family = Family::gaussian;
  if (draw.chance(0.5)) settings.weights = settings.weights.array().ceil();
  Data data{draw.normal(n, p), {}};
  const bool discrete = draw.chance(0.3);
  if (discrete) data.x = (data.x.array() * draw.uniform() * 3).ceil();
  for (Index j = 0; j < p; ++j) spoil_column(draw, data.x, j);
  VectorXd signal = VectorXd::Zero(n);
  for (Index j = 0; j < p; ++j)
    signal += data.x.col(j).cwiseProduct(data.x.col(draw.between(0, p - 1))) * draw.normal() +
              data.x.col(j) * draw.normal();
  data.y = draw.response(Family::gaussian, signal, std::pow(10, 1 - 3 * draw.uniform()));
  for (Index j = 0; j < p; ++j) data.x.col(j).array() += draw.chance(0.2) ? 30 : 0;

  PathOptions grid{.points = draw.between(8, 40), .min_ratio = draw.chance(0.3) ? 1e-4 : 0.01};
  if (draw.chance(0.5)) grid.l2 = std::pow(10, -4 * draw.uniform());
  const FitOptions options{.tolerance = draw.chance(0.5) ? 1e-2 : 1e-3};
  Path path = fit_path(data.x, data.y, grid, settings, options);
  std::erase_if(path.fits, [&, first = true](const Fit&) mutable {
    return !std::exchange(first, false) && draw.chance(0.7);
  });
  return StoredDesign(data, settings).faults(path, options);
}

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::stoull(value) : otherwise;
}

/// Returns how many of the cases were cut off.
Index check_cases(std::uint64_t first, std::uint64_t count) {
  Index cut_off = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    INFO("case " << seed);
    Draw draw(seed);
    CHECK((draw.chance(0.8) ? faults_of_case<float>(draw, cut_off)
                            : faults_of_case<double>(draw, cut_off)) == "");
  }
  return cut_off;
}

}  // namespace

TEST_CASE("random problems are solved to the stopping rule", "[property]") {
  const std::uint64_t count = from_environment("QUADNET_CASES", 400);
  CHECK(check_cases(from_environment("QUADNET_FIRST_CASE", 0), count) <=
        static_cast<Index>(count / 5000));
}

TEST_CASE("random tall problems are solved, and report their objectives", "[property]") {
  const std::uint64_t first = from_environment("QUADNET_FIRST_CASE", 0);
  for (std::uint64_t seed = first; seed < first + from_environment("QUADNET_CASES", 400) / 20;
       ++seed) {
    INFO("case " << seed);
    Draw draw(seed);
    CHECK(faults_of_tall_case(draw) == "");
  }
}

TEST_CASE(
    "an unpenalized feature with a far outlier is solved to the last bits of its coefficient") {
  CHECK(check_cases(7938, 1) == 0);
}

}  // namespace quadnet::test
