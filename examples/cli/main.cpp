// The `quadnet` program.
#include "devices.hpp"
#include "instances.hpp"
#include "job.hpp"
#include "threads.hpp"

namespace quadnet::cli {
namespace {

template <class T>
Result run_on_cpu(const Dataset& data, const Options& options) {
  const auto make_backend = [&] {
    start_threads(options.settings.threads);
    return CpuBackend<T>(data.features, options.settings.threads);
  };
  return run_job(make_backend, data, options);
}

Result run(const Dataset& data, const Options& options) {
  if (options.solver.device == "cuda") return run_on_gpu(data, options);
  return options.solver.in_double ? run_on_cpu<double>(data, options)
                                  : run_on_cpu<float>(data, options);
}

}  // namespace
}  // namespace quadnet::cli

int main(int argc, char** argv) {
  return quadnet::cli::run_program(argc, argv, {quadnet::cli::run});
}
