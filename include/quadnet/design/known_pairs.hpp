// The pairs that need no screening: the working set, and products that proved flat.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "quadnet/backend/buffer.hpp"
#include "quadnet/design/layout.hpp"

namespace quadnet::detail {

/// Every list that it is given must be sorted.
class KnownPairs {
 public:
  static constexpr Index word_bits = 32;

  [[nodiscard]] Index size() const { return std::ssize(pairs_); }

  /// Takes the known pairs out of a list.
  void sift(std::vector<Pair>& pairs) const { drop(pairs_, pairs); }

  /// Adds pairs, and drops from the list those that were known.
  void add(std::vector<Pair>& pairs) {
    sift(pairs);
    append(pairs_, pairs.data(), std::ssize(pairs));
    merge_tail(pairs_, size() - std::ssize(pairs));
  }

  void remove(std::span<const Pair> pairs) { drop(pairs, pairs_); }

  /// Sets a bit for each known term of the panel, counting from its first term.
  void mark(const TermLayout& layout, const Panel& panel, Buffer<std::uint32_t>& bits) const {
    const Index start = layout.offset(panel.first_row);
    const Index words = ceil_div(layout.offset(panel.end_row) - start, word_bits);
    bits.hold(words);
    std::fill_n(bits.data(), words, 0);
    const Index first = place_of(pairs_, {static_cast<std::int32_t>(panel.first_row), 0});
    for (Index i = first; i < size() && pairs_[i].j < panel.end_row; ++i) {
      const auto t = static_cast<std::size_t>(layout.flat(pairs_[i]) - start);
      bits[static_cast<Index>(t / word_bits)] |= 1U << (t % word_bits);
    }
  }

 private:
  static void drop(std::span<const Pair> unwanted, std::vector<Pair>& pairs) {
    const Pair* next = unwanted.data();
    const Pair* end = next + unwanted.size();
    std::size_t kept = 0;
    for (const Pair pair : pairs) {
      while (next != end && *next < pair) ++next;
      if (next == end || *next != pair) pairs[kept++] = pair;
    }
    pairs.resize(kept);
  }

  std::vector<Pair> pairs_;
};

}  // namespace quadnet::detail
