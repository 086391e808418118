// The fitter's current coefficients, with their loss and gradient in double precision.
//
// A pass over the rows in double sets an *anchor*. Under squared loss, a point at anchor + d has
// the gradient g - H d. In the search precision that is off by at most (error of H) |d|_1: its
// *drift*. While the drift is small against the tolerance no new anchor is needed, and with a Gram
// matrix no pass over the rows at all.
#pragma once

#include <cmath>
#include <optional>

#include "quadnet/solvers/solver.hpp"

namespace quadnet::detail {

template <Backend B>
class Estimate {
 public:
  using Vector = typename B::Vector;

  Estimate(const Design<B>& design, WorkingSet<B>& set) : design_(design), set_(set) {}

  [[nodiscard]] const Point& point() const { return point_; }
  [[nodiscard]] double loss() const { return loss_; }
  [[nodiscard]] double drift() const { return drift_; }

  /// How far from the truth the loss may be.
  [[nodiscard]] double loss_error() const {
    const double magnitude = design_.response().magnitude;
    const double residual = design_.response().quadratic() ? std::sqrt(std::abs(loss_)) : magnitude;
    return drift_ * length_ + 4e-15 * (std::abs(loss_) + residual * (1 + l1_norm(point_.beta)));
  }

  /// Whether the loss is good to about eight digits of `objective`.
  [[nodiscard]] bool loss_is_accurate(double objective) const {
    return drift_ == 0 || typical_loss_error_ <= 3e-8 * objective;
  }

  /// Moves to `beta`, from the anchor if that drifts by at most `max_drift`. There must be one.
  void move_to(const Eigen::VectorXd& beta, double max_drift) {
    if (!design_.response().quadratic()) return anchor_at(beta);
    const Eigen::VectorXd d = difference(beta, anchor_.point.beta, set_.size());
    const double length = l1_norm(d);
    if (!(set_.multiply_error() * length <= max_drift)) return anchor_at(beta);
    extend_anchor();
    const Eigen::VectorXd product = length > 0 ? set_.multiply(d) : d;
    point_.beta = padded(beta, set_.size());
    point_.gradient = difference(anchor_.point.gradient, product);
    const double curvature = dot(d, product);
    loss_ = anchor_.loss - dot(anchor_.point.gradient, d) + curvature / 2;
    drift_ = set_.multiply_error() * length;
    length_ = length;
    typical_loss_error_ = set_.typical_error() * std::max(dot(d, d), curvature);
  }

  /// Moves to `beta` by a pass over the rows.
  void anchor_at(const Eigen::VectorXd& beta) {
    point_.beta = padded(beta, set_.size());
    visit_rows();
    const Response<B>& response = design_.response();
    loss_ = backend().reduce(WeightedLoss{response.loss}, fitted_, response.offset, response.y,
                             response.weights);
    // A sweep also has the gradients of the terms that will join, if they go on joining.
    anchor_.is_swept = response.quadratic() && design_.compact() &&
                       (set_.size() == 0 || (set_.has_gram() && set_.size() > anchor_.first_size));
    anchor_.first_size = set_.size();
    if (anchor_.is_swept)
      backend().sweep(Precision::exact, residual_, design_.layout().panels().front(), anchor_.sums);
    point_.gradient = gradient_at_anchor(set_.products(), residual_);
    drift_ = 0;
    anchor_.point = point_;
    anchor_.loss = loss_;
    if (response.quadratic()) backend().map(anchor_.residual, Product{}, residual_);
  }

  /// Whether the point is an anchor that has been swept.
  [[nodiscard]] bool swept() const { return anchor_.is_swept && drift_ == 0; }

  /// Gives the anchor the gradients of the terms that have joined since it was set.
  void extend_anchor() {
    Point& at = anchor_.point;
    const Index old = at.beta.size();
    if (old == set_.size()) return;
    at = {padded(at.beta, set_.size()), padded(at.gradient, set_.size())};
    const Eigen::VectorXd added = gradient_at_anchor(
        ColumnProducts(set_.products().columns().subspan(old)), anchor_.residual);
    std::copy_n(added.data(), added.size(), &at.gradient[old]);
  }

  /// Whether term t is active at the point or at the anchor.
  [[nodiscard]] bool uses(Index t) const {
    return is_active(point_.beta, t) || is_active(anchor_.point.beta, t);
  }

  /// Call before the set is cut down to these terms.
  void keep(std::span<const Index> kept) {
    visited_.reset();
    extend_anchor();
    for (Point* at : {&point_, &anchor_.point})
      *at = {pick(at->beta, kept), pick(at->gradient, kept)};
  }

  /// The residual for screening. It comes from the anchor if that is off by at most `max_error`.
  [[nodiscard]] Residual<B> residual(double max_error) {
    const Response<B>& response = design_.response();
    if (swept()) return {anchor_.residual, std::sqrt(2 * (loss_ + loss_error())), 0, &anchor_.sums};
    if (drift_ > 0 && set_.forward_error() * length_ <= max_error) {
      set_.forward(difference(anchor_.point.beta, point_.beta, set_.size()), spare_);
      backend().map(spare_, AddProduct{}, anchor_.residual, spare_, response.weights);
      const double error = set_.forward_error() * length_;
      return {spare_, std::sqrt(2 * (loss_ + loss_error())) + error, error};
    }
    visit_rows();
    const bool center = !response.quadratic() && design_.settings().intercept;
    if (center) {
      const double mean = backend().reduce(Product{}, residual_);
      backend().map(spare_, AddMultiple{-mean}, residual_, response.weights);
    }
    const Vector& v = center ? spare_ : residual_;
    return {v, std::sqrt(backend().reduce(UnweightedSquare{}, v, response.weights)), 0};
  }

  /// The weights of a Newton step from here.
  [[nodiscard]] Vector curvature() {
    visit_rows();
    const Response<B>& response = design_.response();
    Vector weights;
    backend().map(weights, WeightedCurvature{response.loss}, fitted_, response.offset,
                  response.weights);
    return weights;
  }

 private:
  struct Anchor {
    Point point;
    double loss = 0;
    Vector residual;
    /// The residual's sweep, in double.
    Sums sums;
    bool is_swept = false;
    /// The size of the set when the anchor was made.
    Index first_size = 0;
  };

  [[nodiscard]] const B& backend() const { return design_.backend(); }

  [[nodiscard]] Eigen::VectorXd gradient_at_anchor(const ColumnProducts& products,
                                                   const Vector& residual) const {
    return anchor_.is_swept ? products.sums(anchor_.sums)
                            : products.sums(backend(), Precision::exact, residual);
  }

  /// Brings the row vectors up to the current point.
  void visit_rows() {
    if (visited_ && count_non_zeros(difference(*visited_, point_.beta, set_.size())) == 0) return;
    const Response<B>& response = design_.response();
    set_.products().forward(backend(), Precision::exact, point_.beta, fitted_);
    backend().map(residual_, WeightedResidual{response.loss}, fitted_, response.offset, response.y,
                  response.weights);
    visited_ = point_.beta;
  }

  const Design<B>& design_;
  WorkingSet<B>& set_;
  Point point_;
  double loss_ = 0;
  double drift_ = 0;
  /// |d|_1.
  double length_ = 0;
  double typical_loss_error_ = 0;
  Anchor anchor_;
  /// The coefficients at which the row vectors hold.
  std::optional<Eigen::VectorXd> visited_;
  Vector fitted_, residual_, spare_;
};

}  // namespace quadnet::detail
