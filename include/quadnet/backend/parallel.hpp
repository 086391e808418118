// The one place where threads start. Work is cut by its size alone, never by the number of
// threads, so that sums are added in the same order on any machine.
#pragma once

#include <algorithm>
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

/// Runs task(0), ..., task(count - 1). The first exception stops the rest and reaches the caller.
QUADNET_OUTLINE inline void parallel_for(Index count, int threads, TaskRef task) {
  if (threads <= 1 || count <= 1) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }
  std::atomic<Index> next = 0;
  std::exception_ptr failure;
  std::atomic<bool> failed = false;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
  try {
    for (Index i = next++; i < count; i = next++) task(i);
  } catch (...) {
    next = count;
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
