// Coordinate descent on a Gram matrix in host memory.
//
// Coordinates go in groups. Within one, only the group's own gradients are kept current; then its
// steps reach all gradients at once, at several columns for each load and store.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "quadnet/backend/cpu/gram.hpp"

namespace quadnet::detail {

template <class T>
class GramDescent {
 public:
  GramDescent(const GramColumns<T>& gram, const Epoch& epoch, Eigen::VectorXd& gradient)
      : gram_(gram), epoch_(epoch), gradient_(gradient), scratch_(3 * gram.padded()) {
    std::fill_n(change_, gram.padded(), T{0});
  }

  void in_order() {
    const Index group = gram_.size() >= 2048 ? GramColumns<T>::max_group : 4;
    const Index last = std::ssize(epoch_.order) - 1;
    Index pending = 0;
    for (Index next = 0; next <= last; next += 4) {
      Four terms;
      for (Index c = 0; c < 4; ++c) terms[c] = epoch_.order[std::min(next + c, last)];
      pending += step(terms, pending, 1) ? 4 : 0;
      if (pending == group) gram_.subtract(steps_.data(), std::exchange(pending, 0), change_);
    }
    gram_.subtract(steps_.data(), pending, change_);
    GramColumns<T>::add_to(gradient_, change_, 0, gram_.size());
  }

  /// See `DescendsGreedily`. Terms are dealt into four lanes, and a group is each lane's worst.
  Index greedily(double goal, Index most) {
    // Any step of under twice the exact length goes downhill. This one spares up to half the steps.
    constexpr double overshoot = 1.4;
    for (Index t = 0; t < gram_.size(); ++t) set_excess(t, goal);
    for (T* excess : {up_, down_}) std::fill(excess + gram_.size(), excess + gram_.padded(), none);
    std::fill_n(steps_.begin(), 4, Step{gram_.column(0), 0});
    Index taken = 0;
    for (Four terms; subtract_and_choose(terms) && taken < most; taken += 4) {
      step(terms, 0, 1 / overshoot);
      for (const std::int32_t t : terms) set_excess(t, goal);
    }
    GramColumns<T>::add_to(gradient_, change_, 0, gram_.size());
    return taken;
  }

 private:
  using Step = typename GramColumns<T>::Step;
  using Four = std::array<std::int32_t, 4>;
  using Bits = std::conditional_t<std::is_same_v<T, float>, std::int32_t, std::int64_t>;
  /// The excess of a move that cannot be made. It is finite, so that it can carry an index.
  static constexpr T none = std::numeric_limits<T>::lowest() / 2;

  /// Four steps, which go after the `pending` ones, with a share of each term's curvature. False if
  /// none moved. With a fixed count nothing here branches; a caller with fewer repeats a term.
  QUADNET_OUTLINE bool step(const Four& terms, Index pending, double share) {
    std::array<double, 4> g;
    QUADNET_UNROLL
    for (Index c = 0; c < 4; ++c) g[c] = gradient_[terms[c]] + change_[terms[c]];
    for (Index s = 0; s < pending; ++s) {
      QUADNET_UNROLL
      for (Index c = 0; c < 4; ++c) g[c] -= steps_[s].length * steps_[s].column[terms[c]];
    }
    double moved = 0;
    QUADNET_UNROLL
    for (Index c = 0; c < 4; ++c) {
      const std::int32_t t = terms[c];
      const double after =
          epoch_.penalty[t].step(epoch_.beta[t], g[c], share * epoch_.curvature[t]);
      const Step taken{gram_.column(t), after - std::exchange(epoch_.beta[t], after)};
      QUADNET_UNROLL
      for (Index later = c + 1; later < 4; ++later)
        g[later] -= taken.length * taken.column[terms[later]];
      steps_[pending + c] = taken;
      moved += std::abs(taken.length);
    }
    return moved != 0;
  }

  /// Term t then violates by max(up + change, down - change) more than it may.
  void set_excess(Index t, double goal) {
    const TermPenalty& p = epoch_.penalty[t];
    const double allowed = goal / p.strictness;
    const double b = epoch_.beta[t];
    up_[t] = static_cast<T>(TermPenalty::larger(p.pull_up(b, gradient_[t]) - allowed, none));
    down_[t] = static_cast<T>(TermPenalty::larger(p.pull_down(b, gradient_[t]) - allowed, none));
  }

  /// Applies the first four steps, and finds each lane's worst term, or term 0 if none of them has
  /// an excess. False if that is so in every lane. A term's index rides in the last bits of its
  /// excess, so that one maximum finds both.
  bool subtract_and_choose(Four& terms) {
    const auto mask = static_cast<Bits>(std::bit_ceil<std::size_t>(gram_.padded()) - 1);
    std::array<Bits, 4> worst{};
    vectorized(gram_.machine().set, [&]<class W>(W) QUADNET_KERNEL {
      subtract_and_scan<PackOf<W, T>, typename PackOf<W, Bits>::Vector>(mask, worst.data());
    });
    const auto last = static_cast<Bits>(gram_.size() - 1);  // an overflow may reach the padding
    Bits any = 0;
    for (Index c = 0; c < 4; ++c) {
      terms[c] = static_cast<std::int32_t>(std::min(worst[c] & mask, last));
      any |= worst[c];
    }
    return any > mask;
  }

  template <class P, class Indices>
  QUADNET_KERNEL void subtract_and_scan(Bits mask, Bits* out) const {
    static constexpr std::array<Bits, row_unit> first{0, 1, 2,  3,  4,  5,  6,  7,
                                                      8, 9, 10, 11, 12, 13, 14, 15};
    const typename GramColumns<T>::template Group<P, 4> group(steps_.data());
    T* change = change_;  // in locals, which no store can alias
    const T* up = up_;
    const T* down = down_;
    const Index size = gram_.padded();
    constexpr Index packs = ceil_div(4, P::size);
    Indices index;
    std::memcpy(&index, first.data(), sizeof index);
    P best[packs] = {};
    for (Index t = 0; t < size;) {
      QUADNET_UNROLL
      for (Index r = 0; r < packs; ++r, t += P::size, index += P::size) {
        const P now = group.taken_from(P::load(change + t), t);
        now.store(change + t);
        const P excess = (P::load(up + t) + now).max(P::load(down + t) - now);
        const Indices tagged = (reinterpret_cast<Indices>(excess.v) & ~mask) | index;
        best[r] = best[r].max({reinterpret_cast<typename P::Vector>(tagged)});
      }
    }
    for (Index r = 0; r < packs; ++r) {
      const auto lanes = best[r].template largest<4>();
      std::memcpy(out + r * P::size, &lanes, sizeof lanes);
    }
  }

  const GramColumns<T>& gram_;
  Epoch epoch_;
  /// It stays as it was at the start until `change_` is added at the end.
  Eigen::VectorXd& gradient_;
  Buffer<T> scratch_;
  T* change_ = scratch_.data();
  T* up_ = change_ + gram_.padded();
  T* down_ = up_ + gram_.padded();
  std::array<Step, GramColumns<T>::max_group> steps_;
};

}  // namespace quadnet::detail
