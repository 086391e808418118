// Seeded shuffles that are the same on every platform, which std::shuffle's are not.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>

namespace quadnet::detail {

/// The SplitMix64 generator.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  /// Uniform on [0, 1).
  double uniform() {
    return static_cast<double>(static_cast<std::int64_t>(next() >> 11U)) * 0x1p-53;
  }

  /// Standard normal, by Box and Muller.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <class T>
  void shuffle(std::span<T> items) {
    for (auto left = std::ssize(items); left > 1; --left) {
      const auto pick = static_cast<std::ptrdiff_t>(uniform() * static_cast<double>(left));
      std::swap(items[left - 1], items[pick]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace quadnet::detail
