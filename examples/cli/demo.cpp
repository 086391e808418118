#include "demo.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace quadnet::cli {
namespace {

constexpr Index rows = 1000;
constexpr Index features = 100;

Model truth() {
  return {std::make_shared<Schema>(Schema{.centers = Eigen::VectorXd::Zero(features)}),
          10,
          {{3, 2}, {17, -1.5}, {42, 1}},
          {{3, 17, 1.5}, {8, 8, 1}, {25, 60, -2}, {42, 77, 0.75}}};
}

}  // namespace

Dataset demo_dataset(const Options& options, Share share) {
  detail::Random random(options.fit.seed);
  Eigen::MatrixXd x(rows, features);
  for (double& value : x.reshaped()) value = random.normal();
  Eigen::VectorXd y = truth().predict(x);
  for (double& value : y) value += random.normal();
  const auto mine = Eigen::seq(share.begin(rows), share.end(rows) - 1);
  Dataset data{Table(x(mine, Eigen::all)), y(mine), options.settings, options.folds};
  data.folds.repeats = 3;
  return data;
}

std::string demo_report(const Result& result) {
  const Tuning& tuning = result.tuning.value();
  std::string text = fmt::format(
      "Simulated {} rows of {} features: {} terms, of which {} have an effect, and noise of "
      "variance 1.\n"
      "Tuned in {:.2g} s: l1 = {:.3g}, l2 = {:.3g}, held-out mse {:.3f}, held-out R^2 {:.3f}.\n\n  "
      "{:<10} {:>8} {:>8}\n",
      rows, features, features * (features + 3) / 2, truth().size(), result.provenance.seconds,
      tuning.best.l1, tuning.best.l2, tuning.best.score, tuning.best.r2, "term", "truth", "found");
  std::map<std::string, double> found;
  for (const auto& [name, coefficient] : result.model().terms()) found[name] = coefficient;
  for (const auto& [name, coefficient] : truth().terms()) {
    text += fmt::format("  {:<10} {:8.2f} {:8.2f}\n", name, coefficient, found[name]);
    found.erase(name);
  }
  double largest = 0;
  for (const auto& [name, coefficient] : found) largest = std::max(largest, std::abs(coefficient));
  return text + fmt::format("\n{} other terms were selected, the largest of size {:.2f}.\n",
                            found.size(), largest);
}

}  // namespace quadnet::cli
