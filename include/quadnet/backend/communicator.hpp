// How the processes that share a table's rows agree. With one process there is nothing to do.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <exception>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "quadnet/model/common.hpp"

namespace quadnet {

/// Every process must make the same calls in the same order, and gets the same answers.
template <class C>
concept Communicator = requires(const C c, std::span<double> values, std::span<const char> bytes) {
  { c.size() } -> std::same_as<int>;
  { c.rank() } -> std::same_as<int>;
  /// Replaces each value by its sum over the processes.
  c.sum(values);
  /// Every process's bytes, one after the other in the order of their ranks.
  { c.gather(bytes) } -> std::same_as<std::vector<char>>;
};

struct SingleProcess {
  [[nodiscard]] static int size() { return 1; }
  [[nodiscard]] static int rank() { return 0; }
  static void sum(std::span<double> /*values*/) {}
  [[nodiscard]] static std::vector<char> gather(std::span<const char> bytes) {
    return {bytes.begin(), bytes.end()};
  }
};

namespace detail {

template <Communicator C, class T>
std::vector<T> gather(const C& communicator, std::span<const T> mine) {
  static_assert(std::is_trivially_copyable_v<T>);
  const std::vector<char> bytes =
      communicator.gather({reinterpret_cast<const char*>(mine.data()), mine.size_bytes()});
  std::vector<T> all(bytes.size() / sizeof(T));
  if (!all.empty()) std::memcpy(static_cast<void*>(all.data()), bytes.data(), bytes.size());
  return all;
}

template <class T>
std::vector<T> gather(const SingleProcess& /*communicator*/, std::span<const T> mine) {
  std::vector<T> all;
  append(all, mine.data(), std::ssize(mine));
  return all;
}

template <Communicator C>
double total(const C& communicator, double mine) {
  communicator.sum({&mine, 1});
  return mine;
}

/// Runs `step`, which must not communicate. If it throws on any process it throws on all, with the
/// first such process's message, so that none is left waiting.
template <Communicator C, class Step>
void together(const C& communicator, Step&& step) {
  if (communicator.size() == 1) return step();
  std::string message;
  try {
    step();
  } catch (const std::exception& error) {
    message = "rank " + std::to_string(communicator.rank()) + ": " + error.what() + '\0';
  }
  const std::vector<char> messages = communicator.gather(message);
  if (!messages.empty()) throw std::invalid_argument(messages.data());
}

template <class Step>
void together(const SingleProcess& /*communicator*/, Step&& step) {
  step();
}

}  // namespace detail
}  // namespace quadnet
