// Kernels are written once, compiled for each instruction set and chosen at run time, so that a
// plain -O2 build gets the wide vectors of the machine.
#pragma once

#include <cstdlib>
#include <string_view>

// A kernel takes on the instruction set of the function that it is inlined into.
#define QUADNET_KERNEL __attribute__((always_inline))

namespace quadnet {

/// `baseline` is SSE2 on x86-64 and NEON on Arm.
enum class InstructionSet { baseline, avx2, avx512 };

/// The widest set that this machine has, unless QUADNET_ISA names a narrower one.
inline InstructionSet default_instruction_set() {
#ifdef __x86_64__
  static const InstructionSet widest = [] {
    const char* variable = std::getenv("QUADNET_ISA");  // NOLINT(concurrency-mt-unsafe)
    const std::string_view cap = variable != nullptr ? variable : "";
    if (cap == "baseline" || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
      return InstructionSet::baseline;
    }
    const bool wide = cap != "avx2" && __builtin_cpu_supports("avx512f");
    return wide ? InstructionSet::avx512 : InstructionSet::avx2;
  }();
  return widest;
#else
  return InstructionSet::baseline;
#endif
}

namespace detail {

/// The size of a vector register.
template <int Bytes>
struct Width {
  static constexpr int bytes = Bytes;
};

/// Kernels that only refine a simpler one are not compiled for x86 processors without AVX2, which
/// are too rare to lengthen every build.
constexpr bool has_refined_kernels([[maybe_unused]] bool wide_vectors) {
#ifdef __x86_64__
  return wide_vectors;
#else
  return true;
#endif
}

#ifdef __x86_64__
template <class Kernel>
__attribute__((target("avx512f,avx2,fma"))) void run_avx512(const Kernel& kernel) {
  kernel(Width<64>{});
}
template <class Kernel>
__attribute__((target("avx2,fma"))) void run_avx2(const Kernel& kernel) {
  kernel(Width<32>{});
}
#endif

/// Calls kernel(Width<bytes>{}), compiled for the given set or for `Widest` if that is narrower.
/// Each set lengthens the build, so AVX-512 is for the kernels that do not wait for memory.
template <InstructionSet Widest = InstructionSet::avx2, class Kernel>
void vectorized([[maybe_unused]] InstructionSet set, const Kernel& kernel) {
#ifdef __x86_64__
  if constexpr (Widest == InstructionSet::avx512) {
    if (set == InstructionSet::avx512) return run_avx512(kernel);
  }
  if (set != InstructionSet::baseline) return run_avx2(kernel);
#endif
  kernel(Width<16>{});
}

}  // namespace detail
}  // namespace quadnet
