// The one place where threads start. Work is cut by its size alone, never by the number of
// threads, so that sums are added in the same order on any machine.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>

#include "quadnet/model/common.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace quadnet::detail {

/// The threads to use when `asked` were asked for; 0 asks for the default.
inline int thread_count([[maybe_unused]] int asked) {
#ifdef _OPENMP
  return asked > 0 ? std::min(asked, 4 * omp_get_num_procs()) : omp_get_max_threads();
#else
  return 1;
#endif
}

/// A borrowed callable. Unlike a template parameter, it leaves one parallel region to compile.
class TaskRef {
 public:
  template <class Task>
  TaskRef(const Task& task)  // NOLINT(google-explicit-constructor)
      : task_(&task), call_([](const void* t, Index i) { (*static_cast<const Task*>(t))(i); }) {}
  void operator()(Index i) const { call_(task_, i); }

 private:
  const void* task_;
  void (*call_)(const void*, Index);
};

/// This thread's number in its team.
inline int thread_number() {
#ifdef _OPENMP
  return omp_get_thread_num();
#else
  return 0;
#endif
}

/// Runs task(0), ..., task(count - 1). The first exception stops the rest and reaches the caller.
/// Each thread starts on its own share of the tasks and then helps with the others, so that from
/// one call to the next the same rows meet the same core's cache.
QUADNET_OUTLINE inline void parallel_for(Index count, int threads, TaskRef task) {
  if (threads <= 1 || count <= 1) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }
  struct alignas(64) Share {
    std::atomic<Index> taken = 0;
  };
  std::array<Share, 16> shares;
  const Index used = std::min<Index>(threads, std::ssize(shares));
  std::exception_ptr failure;
  std::atomic<bool> failed = false;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
  try {
    for (Index turn = 0; turn < used; ++turn) {
      const Index share = (thread_number() + turn) % used;
      const auto next = [&] { return count * share / used + shares[share].taken++; };
      for (Index i = next(); i < count * (share + 1) / used && !failed; i = next()) task(i);
    }
  } catch (...) {
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

/// [0, size) in `count` nearly equal pieces whose borders are multiples of `unit`.
struct Split {
  Index size = 0;
  Index count = 1;
  Index unit = 1;

  /// At most `pieces` pieces, and at least one.
  QUADNET_OUTLINE static Split into(Index size, Index pieces, Index unit = 1) {
    return {size, std::max<Index>(1, std::min(pieces, ceil_div(size, unit))), unit};
  }
  [[nodiscard]] QUADNET_OUTLINE Index begin(Index piece) const {
    return std::min(size, ceil_div(size, unit) * piece / count * unit);
  }
  [[nodiscard]] Index end(Index piece) const { return begin(piece + 1); }
};

/// How many tasks `nanoseconds` of work deserve: none much shorter than starting a thread team.
inline Index task_count(double nanoseconds, Index most = 64) {
  const auto tasks = static_cast<Index>(std::min(nanoseconds / 1e4, real(most)));
  return tasks < 4 ? 1 : tasks / 2 * 2;
}

}  // namespace quadnet::detail
