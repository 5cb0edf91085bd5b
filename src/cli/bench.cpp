#include "train/bench/bench.h"
#include "cli/command.h"
#include "core/log.h"

namespace shardseg::cli {
namespace {

std::string config_file;
std::vector<std::string> assignments;
training::BenchOptions options;
bool json = false;
bool operations = false;

int run(const Group& world) {
  const training::BenchResult result =
      training::run_bench(Config::load(config_file, assignments), options, world);
  print_result(json ? training::bench_json(result) : training::bench_table(result, operations));
  return 0;
}

const Registration registration({
    "bench",
    "Time training steps on made-up data",
    "mpirun -np 4 shardseg bench --set 'data.patch=[128,128,128]' --set 'parallel.shards=[4,1,1]'",
    {config_option(config_file),
     set_option(assignments),
     {"--steps", &options.steps, "Steps to time (10); as many again are timed in parts", false, "N"},
     {"--warmup", &options.warmup, "Steps to run first (2)", false, "N"},
     {"--channels", &options.channels, "Input channels (1)", false, "N"},
     {"--classes", &options.classes, "Classes, with the background (3)", false, "N"},
     {"--operations", &operations, "List the time of each layer's operations"},
     {"--json", &json, "Print JSON"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli
