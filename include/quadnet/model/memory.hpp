// Refuses a job that cannot fit in memory before it starts.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "quadnet/model/common.hpp"

#if __has_include(<sys/resource.h>) && __has_include(<unistd.h>)
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace quadnet {

/// Bytes that this process may use: the machine's memory, or `ulimit -v` if that is lower.
QUADNET_OUTLINE inline double memory_limit() {
#if __has_include(<sys/resource.h>) && __has_include(<unistd.h>)
  static const double machine =
      detail::real(sysconf(_SC_PHYS_PAGES)) * detail::real(sysconf(_SC_PAGESIZE));
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 ? std::min(machine, detail::real(limit.rlim_cur))
                                           : machine;
#else
  return infinity;
#endif
}

inline std::string describe_bytes(double bytes) {
  const bool large = bytes >= 1e10;
  const double count = std::min(std::ceil(bytes / (large ? 1e9 : 1e6)), 1e18);
  return std::to_string(static_cast<long long>(count)) + (large ? " GB" : " MB");
}

/// Throws `TooLarge` if `what` cannot fit.
inline void require_memory(double bytes, std::string_view what) {
  if (bytes < 1e7 || bytes <= memory_limit()) return;
  throw TooLarge(std::string(what) + " would need " + describe_bytes(bytes) +
                 " of memory, and this process may use " + describe_bytes(memory_limit()));
}

}  // namespace quadnet
