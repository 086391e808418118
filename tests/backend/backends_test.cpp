#include "instances.hpp"
#include "quadnet/backend/distributed.hpp"
#include "quadnet/sparse.hpp"
#include "support/conformance.hpp"
#include "support/host_device.hpp"
#include "support/shards.hpp"

namespace quadnet::test {

using Emulated = detail::DeviceBackend<float, HostDevice>;
using Sharded = Distributed<Cpu, ThreadCommunicator>;

TEST_CASE("the CPU's operations match the stored columns on every instruction set", "[threads]") {
  const auto set = GENERATE(InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512);
  if (set > default_instruction_set()) return;
  check_operations([&](const MatrixXd& x) { return CpuBackend<float>(Table(x), 2, set); });
  check_operations([&](const MatrixXd& x) { return CpuBackend<double>(Table(x), 1, set); });
}

TEST_CASE("a sweep wider than one piece matches the stored columns", "[threads]") {
  const Stored stored(19, 1571);
  Cpu backend(Table(stored.x), 2);
  backend.standardize(stored.standardizers);
  check_sweep(backend, stored, Precision::search, {0, 1572, 0, 1572});
}

TEST_CASE("small batches of a tall Gram matrix match the stored columns", "[threads]") {
  const auto set = GENERATE(InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512);
  if (set > default_instruction_set()) return;
  Stored stored(9001, 6);
  stored.v.setConstant(1 / 9001.0);
  for (Index j = 1; j <= 6; ++j) {  // repeated values would repeat their rounding errors too
    stored.x.col(6 - j) = Draw(j).normal(9001, 1);
    const Standardizer& s = stored.standardizers[j - 1];
    stored.u.col(j) = (stored.x.col(s.feature).array() - s.center) * s.inverse_scale;
  }
  std::vector<Column> columns;
  for (const Pair pair : stored.pairs(1)) columns.push_back({pair, 0, 0, 0.7, 1 / (3.1 + pair.k)});
  columns.erase(columns.begin());
  const MatrixXd z = stored.matrix(columns);
  Cpu backend(Table(stored.x), 2, set);
  backend.standardize(stored.standardizers);
  for (const Index count : {1, 7, 12, 13}) {
    Sums rows;
    backend.gram_rows(Precision::search, stored.v, columns, 27 - count, rows);
    for (Index t = 27 - count; t < 27; ++t) {
      const VectorXd expected = stored.cross(z.leftCols(t + 1), z.col(t));
      const VectorXd found = rows.row(t - 27 + count).head(t + 1);
      CHECK(distance(found, expected) < 2e-6);
      // Less than one rounding of a scale or of the weights would leave.
      CHECK(std::abs(found[t] / expected[t] - 1) < 6e-8);
    }
  }
}

TEST_CASE("a list of pairs over several tiles matches the stored columns", "[threads]") {
  const auto set = GENERATE(InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512);
  if (set > default_instruction_set()) return;
  const Stored stored(531, 211);
  Cpu backend(Table(stored.x), 2, set);
  backend.standardize(stored.standardizers);
  check_list(backend, stored, stored.pairs(13), Precision::search, 2e-5);
  check_list(backend, stored, stored.pairs(13), Precision::exact, 1e-12);
}

TEST_CASE("a table that is requested from memory ahead of time matches the stored columns") {
  const Index features = GENERATE(13, 259);  // by blocks, and by columns
  const Stored stored(1'040'000 / features, features);
  Cpu backend(Table(stored.x), 2);
  backend.standardize(stored.standardizers);
  const Index first = std::max<Index>(0, features - 20);
  for (const Precision precision : {Precision::search, Precision::exact})
    check_sweep(backend, stored, precision, {0, 7, first, features + 1});
  const auto pairs = stored.pairs(features == 13 ? 5 : 1001);
  check_list(backend, stored, pairs, Precision::search, 2e-5);
  check_list(backend, stored, pairs, Precision::exact, 1e-11);
  std::vector<Pair> mains;
  for (std::int32_t k = 0; k <= features; k += 11) mains.push_back({0, k});
  check_list(backend, stored, mains, Precision::search, 2e-5);
  check_list(backend, stored, mains, Precision::exact, 1e-11);
}

TEST_CASE("each task runs once, whether threads or tasks are more", "[threads]") {
  const Index count = GENERATE(2, 5, 101);
  std::vector<int> runs(count);
  const auto visit = [&](Index task) { ++runs[task]; };
  detail::parallel_for(count, GENERATE(2, 3), visit);
  CHECK(std::ranges::count(runs, 1) == count);
  // A nested call gets one thread, which must do every share.
  detail::parallel_for(2, 2, [&](Index outer) { detail::parallel_for(outer * count, 19, visit); });
  CHECK(std::ranges::count(runs, 2) == count);
}

TEST_CASE("sparse products that are too many to store match the stored columns") {
  const Stored stored(23, 91);
  SparseBackend backend(SparseTable(stored.x.sparseView()));
  backend.standardize(stored.standardizers);
  check_sweeps(backend, stored, Precision::exact);
  for (const int stride : {1, 23})
    check_list(backend, stored, stored.pairs(stride), Precision::exact, 1e-12);
  check_gram(backend, stored, Precision::exact, 1e-12);
}

TEST_CASE("the CPU's solvers reach the optimum") {
  check_solvers([](const MatrixXd& x) { return CpuBackend<float>(Table(x)); });
  check_solvers([](const MatrixXd& x) { return CpuBackend<double>(Table(x)); });
}

TEST_CASE("the sparse backend conforms") {
  const auto make = [](const MatrixXd& x) { return SparseBackend(SparseTable(x.sparseView())); };
  check_operations(make);
  check_solvers(make);

  Data data = example();
  data.x.leftCols(5) = data.x.leftCols(5).cwiseMax(1).array() - 1;
  data.x.col(6).array() += 1e7;
  const Eigen::SparseMatrix<double, Eigen::RowMajor> x = data.x.sparseView();
  const Tuning cv =
      cross_validate(sparse_problem(x, data.y), Automatic<SparseBackend>(), tuner_options(), tight);
  check_same_scores(cv, cross_validate(data.x, data.y, tuner_options(), {}, tight));
  CHECK(cv.fit.model.predict(x) == cv.fit.model.predict(data.x));
  data.x(4, 2) = NAN;
  CHECK_REFUSED("row 4, feature x2", sparse_problem(data.x.sparseView(), data.y));
}

TEST_CASE("the GPU backend conforms on a device that the host emulates") {
  const auto make = [](const MatrixXd& x) { return Emulated(Table(x)); };
  check_operations(make);
  check_solvers(make);

  const Data data = example(301, 9);
  const auto device = HostDevice::open();
  const Problem<Emulated> problem(Emulated(Table(data.x), 1, device), data.y);
  SECTION("tuning uploads the table once") {
    device->largest_upload = 0;
    check_same_scores(cross_validate(problem, Automatic<Emulated>(), tuner_options(), tight),
                      cross_validate(data.x, data.y, tuner_options(), {}, tight));
    CHECK(cross_validate(problem, Fista<Emulated>(), tuner_options()).converged());
    device->largest_upload = 0;
    static_cast<void>(problem.select(range(0, 200), 1));
    CHECK(device->largest_upload <= 200 * sizeof(double));
  }
  SECTION("more iterations allocate nothing more") {
    const auto allocations = [&](Index iterations) {
      const Problem<Emulated> fresh(Emulated(Table(data.x), 1, device), data.y);
      const Index before = device->allocations;
      const Fit done = fit(fresh, Fista<Emulated>({.working_set = false}), {.l1 = 0, .l2 = 0.02},
                           {.max_iterations = iterations});
      CHECK(done.iterations == iterations);
      return device->allocations - before;
    };
    CHECK(allocations(30) == allocations(3));
  }
  SECTION("a Gram matrix that does not fit leads to another method") {
    device->free = 100;
    const Problem<Emulated> cramped(Emulated(Table(data.x), 1, device), data.y);
    for (const auto& solver : all_solvers<Emulated>())
      CHECK(StoredDesign(data, {}).faults(fit_path(cramped, *solver, {.points = 4})) == "");
  }
}

TEST_CASE("rows in shards give every shard the one-process result", "[threads]") {
  const auto borders = GENERATE(std::vector<Index>{0, 30, 83}, std::vector<Index>{0, 0, 1, 83});
  const int shards = static_cast<int>(borders.size()) - 1;
  Data data = example();
  data.x.col(5) =
      VectorXd::LinSpaced(83, 0, 2.5).array().floor();  // constant or two-valued in a shard
  const auto problem = [&](const ThreadCommunicator& shard) {
    const Data mine = rows_of(data, range(borders[shard.rank()], borders[shard.rank() + 1]));
    return Problem<Sharded>(Sharded(Cpu(Table(mine.x), 1), shard), mine.y);
  };

  SECTION("paths") {
    for (const auto& solver : all_solvers<Sharded>()) {
      const auto paths = on_shards(
          shards, [&](auto shard) { return fit_path(problem(shard), *solver, {.points = 5}); });
      CHECK(StoredDesign(data, {}).faults(paths[0]) == "");
      CHECK(paths.back().fits.back().model.pairs == paths[0].fits.back().model.pairs);
    }
  }
  SECTION("cross-validation") {
    const auto tunings = on_shards(shards, [&](auto shard) {
      return cross_validate(problem(shard), Automatic<Sharded>(), tuner_options(), tight);
    });
    for (const Tuning& tuning : tunings)
      check_same_scores(tuning, cross_validate(data.x, data.y, tuner_options(), {}, tight));
  }
  SECTION("bad input on one shard is the same error on all") {
    (GENERATE(true, false) ? data.x(82, 1) : data.y[82]) = NAN;
    const auto errors =
        on_shards(shards, [&](auto shard) { return error_of([&] { return problem(shard); }); });
    CHECK(errors[0].find("rank " + std::to_string(shards - 1)) == 0);
    CHECK(errors[0] == errors.back());
  }
  SECTION("one shard's cancellation stops all") {
    const auto paths = on_shards(shards, [&](auto shard) {
      return fit_path(problem(shard), Automatic<Sharded>(), {},
                      {.progress = [&](Progress at) { return shard.rank() == 0 || at.done < 3; }});
    });
    for (const Path& path : paths) CHECK(path.fits.size() == 3);
  }
}

}  // namespace quadnet::test
