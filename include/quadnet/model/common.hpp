// Types and checks that every layer uses.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Marks the element-wise logic that the CPU and the GPU share.
#ifdef __CUDACC__
#define QUADNET_HOST_DEVICE __host__ __device__
#else
#define QUADNET_HOST_DEVICE
#endif

// One copy of a small function with many callers, for a shorter build.
#define QUADNET_OUTLINE __attribute__((noinline))

// Unrolls a short loop of fixed length, so that its arrays stay in registers.
#ifdef __CUDACC__
#define QUADNET_UNROLL
#else
#define QUADNET_UNROLL _Pragma("GCC unroll 12")
#endif

namespace quadnet {

using Index = Eigen::Index;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// A job that needs more memory than the process may use. The message gives both sizes.
class TooLarge : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

namespace detail {

QUADNET_OUTLINE inline void require(bool holds, std::string_view otherwise) {
  if (!holds) throw std::invalid_argument(std::string(otherwise));
}

QUADNET_OUTLINE inline void require_non_negative(double value, std::string_view name) {
  if (!(value >= 0 && value < infinity)) {
    throw std::invalid_argument(std::string(name) + " must be a finite number, 0 or more");
  }
}

QUADNET_OUTLINE inline void require_positive(double value, std::string_view name) {
  if (!(value > 0 && value < infinity)) {
    throw std::invalid_argument(std::string(name) + " must be a finite number above 0");
  }
}

QUADNET_OUTLINE inline void require_size(Index actual, Index expected, std::string_view name,
                                         std::string_view unit) {
  if (actual != expected) {
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(actual) +
                                " entries, but there are " + std::to_string(expected) + " " +
                                std::string(unit));
  }
}

inline std::invalid_argument not_finite(Index row, const std::string& feature) {
  return std::invalid_argument("X has a NaN or an infinity in row " + std::to_string(row) +
                               ", feature " + feature);
}

template <class T>
QUADNET_OUTLINE void append(std::vector<T>& items, const T* first, Index count) {
  const std::size_t old = items.size();
  items.resize(old + count);
  std::copy_n(first, count, items.data() + old);
}

/// The indices of the keys, from the smallest key up. Equal keys keep their order.
inline std::vector<Index> ascending_order(const std::vector<Index>& keys) {
  std::vector<Index> order(keys.size());
  std::iota(order.data(), order.data() + order.size(), 0);
  std::sort(order.data(), order.data() + order.size(),
            [&](Index a, Index b) { return keys[a] != keys[b] ? keys[a] < keys[b] : a < b; });
  return order;
}

/// Merges the sorted items from `middle` on into the sorted ones before it.
template <class T, class Less = std::less<>>
void merge_tail(std::vector<T>& items, Index middle, Less less = {}) {
  std::vector<T> merged(items.size());
  const T* first = items.data();
  std::merge(first, first + middle, first + middle, first + items.size(), merged.data(), less);
  items = std::move(merged);
}

template <class Number>
constexpr double real(Number value) {
  return static_cast<double>(value);
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

}  // namespace detail
}  // namespace quadnet
