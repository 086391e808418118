// The response, weights and offset on the backend, and the steps that are applied to each row.
#pragma once

#include <cmath>
#include <string>

#include "quadnet/backend/concept.hpp"
#include "quadnet/model/loss.hpp"

namespace quadnet::detail {

/// Deviations of the response and of each feature must lie within this factor of 1, so that their
/// products and quotients are doubles.
inline constexpr double largest_scale = 1e100;

inline void require_scale(double scale, const std::string& name) {
  if (scale != 0 && !(scale >= 1 / largest_scale && scale <= largest_scale)) {
    throw std::invalid_argument("the spread of " + name +
                                " is not between 1e-100 and 1e100: change its units");
  }
}

/// a + factor b.
struct AddMultiple {
  double factor;
  QUADNET_HOST_DEVICE double operator()(double a, double b) const { return a + factor * b; }
};

/// a + b c.
struct AddProduct {
  QUADNET_HOST_DEVICE double operator()(double a, double b, double c) const { return a + b * c; }
};

/// w r^2, given w r and w.
struct UnweightedSquare {
  QUADNET_HOST_DEVICE double operator()(double wr, double w) const { return wr / w * wr; }
};

struct WeightedResidual {
  Loss loss;
  QUADNET_HOST_DEVICE double operator()(double fit, double offset, double y, double w) const {
    return w * loss.residual(y, fit + offset);
  }
};

struct WeightedLoss {
  Loss loss;
  QUADNET_HOST_DEVICE double operator()(double fit, double offset, double y, double w) const {
    return w * loss.value(y, fit + offset);
  }
};

/// The Newton weight, kept positive where a prediction is all but certain.
struct WeightedCurvature {
  Loss loss;
  QUADNET_HOST_DEVICE double operator()(double fit, double offset, double w) const {
    const double curvature = loss.curvature(fit + offset);
    return w * (curvature > 1e-14 ? curvature : 1e-14);
  }
};

inline void validate_rows(Index rows, const Eigen::VectorXd& y, const Settings& settings) {
  const auto reject = [](const char* name, Index row, const char* expected) {
    throw std::invalid_argument(std::string(name) + " in row " + std::to_string(row) + " must be " +
                                expected);
  };
  require_size(y.size(), rows, "y", "rows");
  const Eigen::VectorXd& weights = settings.weights;
  const Eigen::VectorXd& offset = settings.offset;
  if (weights.size() > 0) require_size(weights.size(), rows, "weights", "rows");
  if (offset.size() > 0) require_size(offset.size(), rows, "the offset", "rows");
  for (Index i = 0; i < rows; ++i) {
    if (const char* expected = Loss{settings.family}.objection(y[i])) reject("y", i, expected);
    if (weights.size() > 0 && !(weights[i] >= 0 && weights[i] < infinity)) {
      reject("the weight", i, "a finite number, 0 or more");
    }
    if (offset.size() > 0 && !std::isfinite(offset[i])) reject("the offset", i, "a finite number");
  }
}

/// A residual r, centered if there is an intercept.
template <Backend B>
struct Residual {
  /// w r.
  const typename B::Vector& weighted;
  /// Upper bounds on the root mean square of r, and on that of its error.
  double norm;
  double error;
  /// Its sweep over all pairs, if that has been made already.
  const Sums* swept = nullptr;
};

/// Under squared loss, y is (response - offset - base) / scale, so that solvers never see its
/// units.
template <Backend B>
struct Response {
  Loss loss;
  /// The weights sum to 1.
  typename B::Vector weights, y, offset;
  double total_weight = 0;
  /// eta = base + offset + scale * Z beta.
  double base = 0;
  double scale = 1;
  /// The size of a typical residual of the null model, in the solvers' units.
  double magnitude = 1;

  /// Every weight must be positive. `shift` is the offset, or zeros.
  Response(const B& backend, const Settings& settings, Eigen::VectorXd values, Eigen::VectorXd w,
           Eigen::VectorXd shift)
      : loss{settings.family}, total_weight(total(backend.communicator(), w.sum())) {
    const auto& communicator = backend.communicator();
    require(total_weight > 0, "there are no rows, or none with a positive weight");
    require(total_weight < infinity, "the weights are too large to add up");
    for (double& weight : w) weight /= total_weight;
    // The weighted mean of f(value), added up in blocks so that rounding grows slowly with n.
    const auto mean = [&](const Eigen::VectorXd& of, const auto& f) {
      double sum = 0;
      for (Index first = 0; first < w.size(); first += 256) {
        double part = 0;
        for (Index i = first; i < std::min(first + 256, w.size()); ++i) part += w[i] * f(of[i]);
        sum += part;
      }
      return total(communicator, sum);
    };
    if (loss.family == Family::gaussian) {
      add_multiple(values, -1, shift);
      shift = zeros(shift.size());
      // From one of the values first: a constant response then leaves exact zeros.
      const std::span<const double> own(values.data(), std::min<Index>(1, values.size()));
      for (int pass = 0; pass < 3 && settings.intercept; ++pass) {
        const double center =
            pass == 0 ? gather(communicator, own).front() : mean(values, Product{});
        for (double& value : values) value -= center;
        base += center;
      }
      const double spread = mean(values, [](double v) { return std::abs(v); });
      require_scale(spread, "y");
      const double inverse = spread > 0 ? 1 / spread : 0;
      if (spread > 0)
        scale =
            spread * std::sqrt(mean(values, [&](double v) { return v * inverse * (v * inverse); }));
      const double factor = 1 / scale;
      for (double& value : values) value *= factor;
    } else {
      const double ones = mean(values, Product{});
      const double others = loss.family == Family::binomial
                                ? mean(values, [](double v) { return 1 - v; })
                                : mean(shift, [](double v) { return std::exp(v); });
      // With one outcome alone the optimum is infinite; at 750 the loss is 0 in double precision.
      if (settings.intercept) base = std::clamp(std::log(ones / others), -750.0, 750.0);
      for (double& value : shift) value += base;
      magnitude = loss.family == Family::poisson ? ones + (settings.intercept ? 0 : others) : 1;
    }
    weights = backend.upload(std::move(w));
    y = backend.upload(std::move(values));
    offset = backend.upload(std::move(shift));
  }

  [[nodiscard]] bool quadratic() const { return loss.family == Family::gaussian; }
};

}  // namespace quadnet::detail
