// Types and checks that every layer uses.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <functional>
#include <limits>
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

// Unrolls a short loop of fixed length, so that its arrays stay in registers.
#ifdef __CUDACC__
#define QUADNET_UNROLL
#else
#define QUADNET_UNROLL _Pragma("GCC unroll 8")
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

inline void require(bool holds, std::string_view otherwise) {
  if (!holds) throw std::invalid_argument(std::string(otherwise));
}

inline void require_non_negative(double value, std::string_view name) {
  if (!(value >= 0 && value < infinity)) {
    throw std::invalid_argument(std::string(name) + " must be a finite number, 0 or more");
  }
}

inline void require_positive(double value, std::string_view name) {
  if (!(value > 0 && value < infinity)) {
    throw std::invalid_argument(std::string(name) + " must be a finite number above 0");
  }
}

inline void require_size(Index actual, Index expected, std::string_view name,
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

/// The listed entries, or none if there are none to pick from.
inline Eigen::VectorXd pick(const Eigen::VectorXd& values, std::span<const Index> indices) {
  Eigen::VectorXd picked(values.size() > 0 ? indices.size() : 0);
  for (Index i = 0; i < picked.size(); ++i) picked[i] = values[indices[i]];
  return picked;
}

inline Eigen::VectorXd to_eigen(std::span<const double> values) {
  Eigen::VectorXd copy(std::ssize(values));
  std::copy_n(values.data(), values.size(), copy.data());
  return copy;
}

inline Index count_non_zeros(const Eigen::VectorXd& values) {
  return values.size() - std::count(values.data(), values.data() + values.size(), 0.0);
}

inline Eigen::VectorXd zeros(Index size) {
  Eigen::VectorXd result(size);
  std::fill_n(result.data(), size, 0.0);
  return result;
}

/// `values` followed by zeros.
inline Eigen::VectorXd padded(const Eigen::VectorXd& values, Index size) {
  Eigen::VectorXd result(size);
  std::fill(std::copy_n(values.data(), values.size(), result.data()), result.data() + size, 0.0);
  return result;
}

/// a - b, each followed by zeros.
inline Eigen::VectorXd difference(const Eigen::VectorXd& a, const Eigen::VectorXd& b, Index size) {
  Eigen::VectorXd result = padded(a, size);
  std::transform(result.data(), result.data() + b.size(), b.data(), result.data(), std::minus<>());
  return result;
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
