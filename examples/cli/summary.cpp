#include "summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "quadnet/model/names.hpp"
#include "sheet.hpp"

namespace quadnet::cli {
namespace {

constexpr Index terms_shown = 20;

std::string describe_terms(const Model& model) {
  const Eigen::VectorXd& deviations = model.schema->deviations;
  std::vector<double> effect;
  for (const auto& [j, c] : model.main) effect.push_back(c * deviations[j]);
  for (const auto& [j, k, c] : model.pairs) effect.push_back(c * deviations[j] * deviations[k]);
  std::vector<Index> order(effect.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index t) { return -std::abs(effect[t]); });
  order.resize(std::min(model.size(), terms_shown));

  const std::vector<NamedTerm> terms = model.terms();
  std::size_t width = 11;
  for (const Index t : order) width = std::max(width, printable(terms[t].name).size());
  std::string text = fmt::format("  {:{}}  {:>12}  {:>12}\n  {:{}}  {:12.5g}\n", "term", width,
                                 "coefficient", "per sd", "(intercept)", width, model.intercept);
  for (const Index t : order) {
    text += fmt::format("  {:{}}  {:12.5g}  {:12.4g}\n", printable(terms[t].name), width,
                        terms[t].coefficient, effect[t]);
  }
  if (model.size() > terms_shown)
    text +=
        fmt::format("  ... and {} smaller terms, which --out saves\n", model.size() - terms_shown);
  return text;
}

std::string describe_fit(const Fit& fit) {
  return fmt::format(
      "l1 = {:.6g}, l2 = {:.6g}: {} main effects and {} products{}\n"
      "objective {:.8g}, KKT violation {:.2g}{}, {} iterations, {}\n\n{}",
      fit.penalty.l1, fit.penalty.l2, fit.model.main.size(), fit.model.pairs.size(),
      fit.debiased ? ", shown debiased" : "", fit.objective, fit.kkt,
      fit.gap ? fmt::format(", duality gap {:.2g}", *fit.gap) : "", fit.iterations,
      fit.converged() ? "converged" : "NOT CONVERGED", describe_terms(fit.final_model()));
}

std::string describe_path(const Path& path) {
  std::string text = fmt::format("  {:>4}  {:>11}  {:>11}  {:>6}  {:>8}  {:>12}\n", "fit", "l1",
                                 "l2", "main", "products", "objective");
  const Index last = std::ssize(path.fits) - 1;
  const Index shown = std::min<Index>(last, 9);
  for (Index row = 0; row <= shown; ++row) {
    const Index i = row * last / shown;
    const Fit& fit = path.fits[i];
    text +=
        fmt::format("  {:4}  {:11.5g}  {:11.5g}  {:6}  {:8}  {:12.6g}\n", i, fit.penalty.l1,
                    fit.penalty.l2, fit.model.main.size(), fit.model.pairs.size(), fit.objective);
  }
  return text + "\nThe last fit, at ";
}

std::string describe_tuning(const Tuning& tuning) {
  std::string text = fmt::format(
      "{} points scored\n  {:<9}  {:>11}  {:>11}  {:>11}  {:>9}  {:>12}\n", tuning.scores.size(),
      "", "l1", "l2", tuning.score_name, "std error", "held-out R^2");
  const auto add = [&](std::string_view label, const Scored& s) {
    text += fmt::format("  {:<9}  {:11.5g}  {:11.5g}  {:11.5g}  {:9.2g}  {:12.4f}\n", label, s.l1,
                        s.l2, s.score, s.error, s.r2);
  };
  for (std::size_t i = 0; i + 1 < tuning.trace.size(); ++i)
    add(i == 0 ? "start" : fmt::format("step {}", i), tuning.trace[i]);
  add("best", tuning.best);
  if (tuning.one_se) add("one error", *tuning.one_se);
  return text + "\nThe refit on all rows, at ";
}

}  // namespace

std::string summary(const Result& result) {
  const Path& path = result.path;
  const std::string head = fmt::format(
      "{} on {} features: lambda_max = {:.6g}, {:.3g} s\n\n", printable(result.provenance.response),
      result.model().schema->features(), path.lambda_max, result.provenance.seconds);
  const std::string body = result.tuning          ? describe_tuning(*result.tuning)
                           : path.fits.size() > 1 ? describe_path(path)
                                                  : "";
  return head + body + describe_fit(path.fits.back());
}

std::string warnings(const Result& result) {
  std::string text;
  const std::vector<Fit>& fits = result.path.fits;
  if (result.path.end == PathEnd::cancelled) text += "Interrupted: the result is partial.\n";
  if (result.path.end == PathEnd::max_terms)
    text += fmt::format("The path ends after {} fits: the last has more than --max-terms terms.\n",
                        fits.size());
  const auto failed = std::ranges::find_if_not(fits, &Fit::converged);
  if (failed != fits.end() && failed->stop != Stop::cancelled) {
    text +=
        fmt::format("{} of {} fits did not converge, the first at l1 = {:.6g} ({}). {}\n",
                    std::ssize(fits) - std::ranges::count_if(fits, &Fit::converged), fits.size(),
                    failed->penalty.l1, name(failed->stop),
                    failed->stop == Stop::stalled ? "Double precision cannot meet this tolerance."
                                                  : "Raise --max-iterations.");
  }
  if (!result.tuning) return text;
  if (const auto points = std::ranges::count_if(result.tuning->scores, &Scored::unconverged);
      points > 0) {
    text += fmt::format(
        "At {} points, the fit of some fold did not converge. Raise --max-iterations.\n", points);
  }
  if (result.tuning->best_on_edge)
    text += "The best point is on the edge of the grid: widen it, or give none.\n";
  return text;
}

}  // namespace quadnet::cli
