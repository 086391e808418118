#include "program.hpp"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "demo.hpp"
#include "predict.hpp"
#include "progress.hpp"
#include "quadnet/json.hpp"
#include "summary.hpp"
#include "threads.hpp"

namespace quadnet::cli {
namespace {

enum Status { success = 0, bad_input = 2, not_converged = 3, interrupted = 130 };

/// Each pass frees its scratch memory, which glibc would hand back and fault in again.
void keep_freed_memory() {
#ifdef __GLIBC__
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  mallopt(M_MMAP_THRESHOLD, 16'000'000);
  mallopt(M_TRIM_THRESHOLD, 32'000'000);
  mallopt(M_TOP_PAD, 4'000'000);
  // NOLINTEND(concurrency-mt-unsafe)
#endif
}

void check_output(const Options& options) {
  if (!options.out) return;
  for (const std::string& input : {options.table.file, options.fold_file.value_or("")}) {
    std::error_code absent;
    detail::require(!std::filesystem::equivalent(*options.out, input, absent),
                    fmt::format("--out would overwrite the input {}. Choose another name", input));
  }
  if (!std::filesystem::is_fifo(*options.out)) const detail::AtomicFile trial(*options.out);
}

Result run_with_progress(const Dataset& data, Options options, const Platform& platform) {
  ProgressBar bar(platform.share.rank == 0);
  options.fit.progress = [&](const Progress& progress) { return bar.update(progress); };
  return platform.run(data, options);
}

Status fit_and_report(Options options, const Platform& platform) {
  const bool leader = platform.share.rank == 0;
  const bool demo = options.command == Command::demo;
  Dataset data;
  platform.together([&] {
    if (leader) check_output(options);
    data = demo ? demo_dataset(options, platform.share) : load_dataset(options, platform.share);
  });
  const Index dropped = platform.total(data.dropped);
  if (leader && options.table.drop_missing)
    fmt::print(stderr, "Dropped {} row{} with missing values.\n", dropped, dropped == 1 ? "" : "s");
  if (demo) options.command = Command::tune;

  const Result result = run_with_progress(data, options, platform);
  const bool partial = result.path.end == PathEnd::cancelled;
  if (result.path.fits.empty()) {
    if (leader) fmt::print(stderr, "Interrupted before anything was finished: nothing is saved.\n");
    return interrupted;
  }
  platform.together([&] {
    if (!leader) return;
    if (options.out) save(*options.out, result);
    fmt::print("{}", demo ? demo_report(result) : summary(result));
    fmt::print(stderr, "{}", warnings(result));
  });
  return partial ? interrupted : result.converged() ? success : not_converged;
}

}  // namespace

int run_program(int argc, const char* const* argv, const Platform& platform) {
  const bool leader = platform.share.rank == 0;
  std::string message;
  keep_freed_memory();
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // so that a full quota is an error, not a kill
  try {
    use_huge_pages();
    const std::optional<Options> options = parse_options(argc, argv, !leader);
    Status status = success;
    if (options && options->command != Command::predict)
      status = fit_and_report(*options, platform);
    if (options && options->command == Command::predict && leader) predict(*options, stdout);
    if (std::fflush(stdout) == 0) return status;
    message = "cannot write to standard output";
  } catch (const std::bad_alloc&) {
    message = fmt::format("out of memory: this process may use {}", describe_bytes(memory_limit()));
    if (platform.share.size > 1) throw;  // only this process knows, so it must take the others down
  } catch (const std::exception& error) {
    message = error.what();
  }
  if (leader)
    static_cast<void>(std::fprintf(stderr, "quadnet: %s\n", printable(message, 1000).c_str()));
  return bad_input;
}

}  // namespace quadnet::cli
