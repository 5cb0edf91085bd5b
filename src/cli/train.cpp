#include "cli/data_options.h"
#include "core/log.h"
#include "infer/metrics/summary.h"
#include "shardseg/trainer.h"

namespace shardseg::cli::train_command {
namespace {

std::string config_file;
DataOptions data_flags;
std::string out;
std::vector<std::string> assignments;
TrainOptions options{.handle_signals = true};

int run(const Group& world) {
  const data::Source source = data_flags.required_source();
  options.data = source.dataset;
  options.images = source.images;
  options.label = source.label;
  options.out = out;
  const TrainResult result = train(Config::load(config_file, assignments), options, world);
  if (result.end != TrainEnd::finished) return result.end == TrainEnd::signalled ? kStoppedStatus : 0;
  if (result.dice && world.is_root()) {
    const infer::Summary summary = infer::read_summary(options.out / "summary.json");
    print_result(fmt::format("{} validation {}", summary.cases[0].region ? "Held-out slab's" : "Whole-volume",
                             infer::headline(summary)));
  }
  print_result("Model: " + (options.out / "model.safetensors").string());
  print_result("Report: " + (options.out / "report.html").string());
  return 0;
}

const Registration registration({
    "train",
    "Train a network on a data set",
    "mpirun -np 2 shardseg train --data Task04 --out runs/first --set train.steps=2000",
    {config_option(config_file),
     data_flags.data_option(),
     data_flags.image_option(),
     data_flags.label_option(),
     {"--out", &out, "The run's folder", true, "DIR"},
     set_option(assignments),
     {"--resume", &options.resume, "Continue from the last checkpoint, or start if there is none"},
     {"--overwrite", &options.overwrite, "Replace the run that --out holds"},
     {"--stop-at", &options.stop_at, "Checkpoint and exit after this step", false, "STEP"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli::train_command
