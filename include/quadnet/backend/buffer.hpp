// Uninitialized, cache-line-aligned host memory.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "quadnet/model/common.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace quadnet::detail {

class Bytes {
 public:
  Bytes() = default;

  QUADNET_OUTLINE explicit Bytes(std::size_t size) : size_(size) {
    constexpr std::size_t huge_page = std::size_t{1} << 21U;
    const std::size_t alignment = size >= huge_page ? huge_page : 64;
    std::size_t space = size + alignment;
    start_ = memory_ = ::operator new(space);
    std::align(alignment, size, start_, space);
#ifdef MADV_HUGEPAGE
    // Faulting a large table in by small pages takes longer than filling it.
    if (size >= huge_page) madvise(start_, size, MADV_HUGEPAGE);
#endif
  }

  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  Bytes(Bytes&& other) noexcept { *this = std::move(other); }
  Bytes& operator=(Bytes&& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Bytes() { ::operator delete(memory_); }

  [[nodiscard]] void* start() const { return start_; }
  [[nodiscard]] std::size_t bytes() const { return size_; }

 private:
  void* memory_ = nullptr;
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

/// For types that need no constructor. It compiles far faster than one more kind of `std::vector`.
template <class T>
class Buffer : public Bytes {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : Bytes(sizeof(T) * static_cast<std::size_t>(size)) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(start()); }
  [[nodiscard]] Index size() const { return static_cast<Index>(bytes() / sizeof(T)); }
  [[nodiscard]] T& operator[](Index i) const { return data()[i]; }

  /// Makes room for `count` values. The old ones may be lost.
  void hold(Index count) {
    if (size() < count) *this = Buffer(count);
  }
};

}  // namespace quadnet::detail
