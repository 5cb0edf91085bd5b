#include "train/bench/bench.h"
#include "cli/command.h"
#include "core/fail.h"
#include "core/log.h"

namespace shardseg::cli::bench_command {
namespace {

constexpr int64_t kNotGiven = INT64_MIN;

std::string config_file;
std::vector<std::string> assignments;
training::BenchOptions options;
bool json = false;
bool operations = false;
bool by_kernel = false;
int64_t channels = kNotGiven;
int64_t classes = kNotGiven;

int run(const Group& world) {
  if (!options.data.empty() && (channels != kNotGiven || classes != kNotGiven)) {
    refuse("--channels and --classes describe made-up data. With --data, leave them out.");
  }
  if (channels != kNotGiven) options.made_up.channels = channels;
  if (classes != kNotGiven) options.made_up.classes = classes;
  const training::BenchResult result =
      training::run_bench(Config::load(config_file, assignments), options, world);
  print_result(json ? training::bench_json(result) : training::bench_table(result, operations));
  if (by_kernel && !json) print_result("\n" + training::kernel_table(result));
  return 0;
}

const Registration registration({
    "bench",
    "Time training steps, on made-up data or a data set",
    "mpirun -np 4 shardseg bench --set 'data.patch=[128,128,128]' --set 'parallel.shards=[4,1,1]'",
    {config_option(config_file),
     set_option(assignments),
     {"--data", &options.data, "Train on this data set, as train would, and time its loader", false, "DIR"},
     {"--steps", &options.steps, "Steps to time (10); as many again are timed in parts", false, "N"},
     {"--warmup", &options.warmup, "Steps to run first (2)", false, "N"},
     {"--channels", &channels, "Input channels (1)", false, "N"},
     {"--classes", &classes, "Classes, with the background (3)", false, "N"},
     {"--operations", &operations, "List the time of each layer's operations"},
     {"--kernels", &by_kernel, "List each kernel's time, bandwidth and arithmetic"},
     {"--json", &json, "Print JSON"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli::bench_command
