#include "cli/command.h"
#include "core/log.h"
#include "shardseg/trainer.h"

namespace shardseg::cli {
namespace {

std::string config_file;
std::string data;
std::string out;
std::vector<std::string> assignments;
TrainOptions options{.handle_signals = true};

int run(const Group& world) {
  options.data = data;
  options.out = out;
  const TrainResult result = train(Config::load(config_file, assignments), options, world);
  if (result.end != TrainEnd::finished) return result.end == TrainEnd::signalled ? kStoppedStatus : 0;
  if (result.dice) print_result(fmt::format("Whole-volume validation Dice: {:.4f}", *result.dice));
  print_result("Model: " + (options.out / "model.safetensors").string());
  print_result("Report: " + (options.out / "report.html").string());
  return 0;
}

const Registration registration({
    "train",
    "Train a network on a data set",
    "mpirun -np 2 shardseg train --data Task04 --out runs/first --set train.steps=2000",
    {config_option(config_file),
     {"--data", &data, "The data set's folder", true, "DIR"},
     {"--out", &out, "The run's folder", true, "DIR"},
     set_option(assignments),
     {"--resume", &options.resume, "Continue from the last checkpoint, or start if there is none"},
     {"--overwrite", &options.overwrite, "Replace the run that --out holds"},
     {"--stop-at", &options.stop_at, "Checkpoint and exit after this step", false, "STEP"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli
