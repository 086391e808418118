// Vectors for the CPU's kernels, on the compiler's vector extensions.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "quadnet/backend/instruction_set.hpp"
#include "quadnet/model/common.hpp"

namespace quadnet::detail {

/// Kernels see rows in multiples of this: the floats in the widest vector.
inline constexpr Index row_unit = 16;

/// N values in a register. The struct keeps bare vector types out of function signatures, where
/// their ABI would depend on the instruction set.
template <class T, int N>
struct Pack {
  using Scalar = T;
  static constexpr int size = N;
  typedef T Vector __attribute__((vector_size(sizeof(T) * N)));  // NOLINT(modernize-use-using)
  Vector v;

  QUADNET_KERNEL static Pack all(T value) { return {value - Vector{}}; }

  /// `all` for a value that a loop uses, which GCC would otherwise broadcast in every iteration.
  QUADNET_KERNEL static Pack constant(T value) {
    Pack pack = all(value);
    pack.pin();
    return pack;
  }

  /// Loads N values, converting them if they are of another type.
  template <class From>
  QUADNET_KERNEL static Pack load(const From* from) {
    Pack<From, N> loaded;
    std::memcpy(&loaded.v, from, sizeof loaded.v);
    if constexpr (std::is_same_v<From, T>) {
      return loaded;
    } else {
      return loaded.template as<T>(std::make_integer_sequence<int, N>{});
    }
  }

  /// Lane by lane, since GCC makes four instructions of a `__builtin_convertvector` that widens.
  template <class To, int... I>
  [[nodiscard]] QUADNET_KERNEL Pack<To, N> as(std::integer_sequence<int, I...> /*lanes*/) const {
    return {typename Pack<To, N>::Vector{static_cast<To>(v[I])...}};
  }

  template <class To>
  QUADNET_KERNEL void store(To* to) const {
    const auto converted = __builtin_convertvector(v, typename Pack<To, N>::Vector);
    std::memcpy(to, &converted, sizeof converted);
  }

  QUADNET_KERNEL Pack operator+(const Pack& b) const { return {v + b.v}; }
  QUADNET_KERNEL Pack operator-(const Pack& b) const { return {v - b.v}; }
  QUADNET_KERNEL Pack operator*(const Pack& b) const { return {v * b.v}; }
  QUADNET_KERNEL Pack min(const Pack& b) const { return {b.v < v ? b.v : v}; }
  QUADNET_KERNEL Pack max(const Pack& b) const { return {b.v > v ? b.v : v}; }
  /// this + a b, as one expression so that it becomes one instruction.
  QUADNET_KERNEL Pack plus(const Pack& a, const Pack& b) const { return {a.v * b.v + v}; }

  /// Keeps the value in a register: GCC would rather load it again for each of its uses.
  QUADNET_KERNEL void pin() {
#if defined(__x86_64__) && !defined(__clang__)
    if constexpr (sizeof v >= 16) asm("" : "+v"(v));
#endif
  }

  /// Half of the lanes, from `First` on.
  template <int First, int... I>
  [[nodiscard]] QUADNET_KERNEL Pack<T, N / 2> half(
      std::integer_sequence<int, I...> /*lanes*/) const {
    return {__builtin_shufflevector(v, v, (First + I)...)};
  }

  /// The upper half added to the lower.
  QUADNET_KERNEL Pack<T, N / 2> fold() const {
    constexpr auto lanes = std::make_integer_sequence<int, N / 2>{};
    return half<0>(lanes) + half<N / 2>(lanes);
  }

  /// At most `Count` lanes, each the largest of those that are a multiple of `Count` apart.
  template <int Count>
  [[nodiscard]] QUADNET_KERNEL auto largest() const {
    if constexpr (N <= Count) {
      return *this;
    } else {
      constexpr auto lanes = std::make_integer_sequence<int, N / 2>{};
      return half<0>(lanes).max(half<N / 2>(lanes)).template largest<Count>();
    }
  }

  QUADNET_KERNEL T sum() const {
    if constexpr (N == 1) {
      return v[0];
    } else if constexpr (N == 2) {
      return v[0] + v[1];
    } else {
      return fold().sum();
    }
  }
};

/// Within each four lanes, the first two plus the last two, of a and of b by turns of `Run` lanes.
template <int Run, class T, int N, int... I>
QUADNET_KERNEL inline Pack<T, N> pair_up(const Pack<T, N>& a, const Pack<T, N>& b,
                                         std::integer_sequence<int, I...> /*lanes*/) {
  constexpr auto lane = [](int i) {
    return i / 4 * 4 + i / Run % 2 * N + (Run == 1 ? i % 4 / 2 : i % 2);
  };
  return {__builtin_shufflevector(a.v, b.v, lane(I)...) +
          __builtin_shufflevector(a.v, b.v, (lane(I) + 2)...)};
}

/// out[0..3] = before[0..3] + the sums of four packs, which share their shuffles.
template <class T, int N>
QUADNET_KERNEL inline void add_sums(const Pack<T, N>& a, const Pack<T, N>& b, const Pack<T, N>& c,
                                    const Pack<T, N>& d, const double* before, double* out) {
  if constexpr (N > (std::is_same_v<T, float> ? 8 : 2)) {
    add_sums(a.fold(), b.fold(), c.fold(), d.fold(), before, out);
  } else if constexpr (N == 2) {
    using Two = Pack<double, 2>;
    const Two ab{__builtin_shufflevector(a.v, b.v, 0, 2) + __builtin_shufflevector(a.v, b.v, 1, 3)};
    const Two cd{__builtin_shufflevector(c.v, d.v, 0, 2) + __builtin_shufflevector(c.v, d.v, 1, 3)};
    (Two::load(before) + ab).store(out);
    (Two::load(before + 2) + cd).store(out + 2);
  } else {
    constexpr auto lanes = std::make_integer_sequence<int, N>{};
    const Pack<T, N> sums = pair_up<2>(pair_up<1>(a, b, lanes), pair_up<1>(c, d, lanes), lanes);
    Pack<T, 4> four;
    if constexpr (N == 8) {
      four = sums.fold();
    } else {
      four = sums;
    }
    (Pack<double, 4>::load(before) + four.template as<double>(std::make_integer_sequence<int, 4>{}))
        .store(out);
  }
}

template <class W, class T>
using PackOf = Pack<T, W::bytes / static_cast<int>(sizeof(T))>;

/// Calls body(P{}, i) for whole packs in [0, count), and with packs of one for the rest.
template <class P, class Body>
QUADNET_KERNEL inline void for_each_pack(Index count, const Body& body) {
  Index i = 0;
  for (; i + P::size <= count; i += P::size) body(P{}, i);
  for (; i < count; ++i) body(Pack<typename P::Scalar, 1>{}, i);
}

/// Where and how a kernel runs.
struct Machine {
  InstructionSet set = InstructionSet::baseline;
  int threads = 1;
};

}  // namespace quadnet::detail
