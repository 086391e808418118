#include "instances.hpp"
#include "support/catch.hpp"
#include "support/stored_design.hpp"

namespace quadnet::test {

TEST_CASE("the screen's ratios bound every gradient, stored or streamed, and tightly") {
  const Settings settings{.products = GENERATE(Products::centered, Products::raw),
                          .scaling = GENERATE(Scaling::bounded, Scaling::unit, Scaling::none),
                          .intercept = GENERATE(true, false)};
  const bool streamed = GENERATE(false, true);
  const Data data = example(211, 19);
  const Problem<Cpu> problem(data.x, data.y, settings);
  const auto& design = problem.design();
  const detail::Gains<Cpu> gains(design, streamed ? 0 : 1000);
  REQUIRE(gains.stored() != streamed);
  detail::Screen<Cpu> screen(design, gains);
  const VectorXd weighted = design.response().y / 211;
  const auto found = screen.sweep({weighted, 1, 0}, {}, {.floor = 0, .limit = 1000}).list();

  const StoredDesign stored(data, settings);
  REQUIRE(found.size() == stored.terms().size());
  for (const StoredDesign::Term& term : stored.terms()) {
    long double sum = 0;
    for (Index i = 0; i < 211; ++i) sum += (term.values[i] - term.center) * weighted[i];
    const auto gradient = static_cast<double>(std::abs(sum) / term.scale);
    const Pair pair{static_cast<std::int32_t>(term.first + 1),
                    static_cast<std::int32_t>(term.second + 1)};
    const double ratio = std::ranges::find(found, pair, &detail::Candidate::pair)->ratio;
    CHECK(ratio >= gradient);
    CHECK(ratio < 1.001 * gradient + 2e-3);
  }
}

TEST_CASE("equal candidates from several slices survive a merge, unless all or none are wanted") {
  for (const bool all_or_none : {false, true}) {
    detail::Candidates found({.floor = 1, .limit = 3, .all_or_none = all_or_none});
    std::vector<detail::Candidates> slices(2, found.emptied());
    for (std::int32_t k = 0; k < 20; ++k) slices[k / 10].offer({0, k}, 2);
    for (const detail::Candidates& slice : slices) found.merge(slice);
    found.finish();
    CHECK(found.list().size() == (all_or_none ? 0 : 3));
    CHECK(found.floor() == (all_or_none ? infinity : 2));
  }
}

TEST_CASE("chosen pairs cost only their own terms, and indices pass 2^31") {
  const detail::TermLayout genes({.interact = {3, 900}, .interact_with = range(0, 1000)}, 1000);
  CHECK(genes.size() == 1001 + 1000 + 999);
  const detail::TermLayout all({}, 70'000);
  CHECK(all.size() == Index{70'001} * 70'002 / 2);
  CHECK(all.flat({70'000, 70'000}) == all.size() - 1);
}

TEST_CASE("a path is optimal when no sweep can be remembered", "[large]") {
  const Data data = example(12, 6400);  // 20.5 million terms
  const Problem<Cpu> problem(data.x, data.y);
  REQUIRE(!problem.gains().stored());
  const Path path =
      fit_path(problem, Automatic<Cpu>(), {.points = 2, .min_ratio = 0.9, .l2 = 0.01});
  const Fit& last = path.fits.back();
  REQUIRE(last.converged());
  const Eigen::ArrayXd r = (data.y - last.model.predict(data.x)) / 12;
  Eigen::Array<double, 12, Eigen::Dynamic> u = data.x.rowwise() - data.x.colwise().mean();
  u.rowwise() /= u.square().colwise().mean().sqrt().eval();
  Index above = 0;
  for (Index j = 0; j < u.cols(); ++j) {
    const Eigen::Matrix<double, 12, 1> left = u.col(j) * r;
    const Eigen::RowVectorXd sums = left.transpose() * u.matrix().rightCols(u.cols() - j);
    for (Index k = j; k < u.cols(); ++k) {
      if (std::abs(sums[k - j]) < last.penalty.l1) continue;
      const Eigen::ArrayXd z = u.col(j) * u.col(k);
      const double scale = std::max(1.0, std::sqrt((z - z.mean()).square().mean()));
      const bool active = std::ranges::any_of(
          last.model.pairs, [&](const Interaction& t) { return t.first == j && t.second == k; });
      above += !active && std::abs(sums[k - j]) / scale > 1.001 * last.penalty.l1 ? 1 : 0;
    }
  }
  CHECK(!last.model.pairs.empty());
  CHECK(above == 0);
}

}  // namespace quadnet::test
