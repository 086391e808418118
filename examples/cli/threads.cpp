#include "threads.hpp"

#include "quadnet/backend/buffer.hpp"

#if defined(_OPENMP) && defined(__linux__)
#include <omp.h>
#include <sched.h>
#include <sys/resource.h>
#endif

namespace quadnet::cli {

// A large buffer asks for huge pages, and once it is freed, small ones take its place in the heap.
void use_huge_pages() { const detail::Bytes reserved(13'000'000); }

// Linux often starts a thread on its parent's core, where libgomp's parent then spins for 5 to
// 15 ms, waiting for it. A team larger than the machine sleeps instead of spinning, and its threads
// can step off that core. They keep their affinity.
void start_threads([[maybe_unused]] int asked) {
#if defined(_OPENMP) && defined(__linux__)
  const int cores = omp_get_num_procs();
  const int parent = sched_getcpu();
  if (asked != 0 || cores < 2 || omp_get_max_threads() != cores || parent < 0) return;
  // Under `ulimit -v` the stacks might not fit, and a small job needs none.
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
#pragma omp parallel num_threads(cores + 1)
  if (cpu_set_t allowed;
      omp_get_thread_num() % cores != 0 && sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cpu_set_t others = allowed;
    CPU_CLR(parent, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
      sched_setaffinity(0, sizeof allowed, &allowed);
  }
  // The extra thread leaves while the others are still awake on their own cores.
#pragma omp parallel
  {
    use_huge_pages();
#pragma omp barrier
  }
#endif
}

}  // namespace quadnet::cli
