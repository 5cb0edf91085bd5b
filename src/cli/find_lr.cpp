#include "cli/data_options.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "infer/output/result_files.h"
#include "train/lr_finder.h"
#include "train/setup.h"

namespace shardseg::cli::find_lr_command {
namespace {

std::string config_file;
DataOptions data_flags;
std::string out;
std::vector<std::string> assignments;
bool overwrite = false;

int run(const Group& world) {
  const data::Source source = data_flags.required_source();
  const Config config = Config::load(config_file, assignments);
  training::check_sweep(config.optimizer.sweep);
  std::optional<Lock> lock;  // Also against a run, which may write a sweep of its own.
  std::optional<infer::ResultFiles> files;
  if (world.is_root()) {
    const fs::path folder = out;
    data::require_outside(source, folder, "--out");
    lock.emplace(folder / kLockFile);
    files.emplace(std::vector<infer::ResultFile>{{folder / "lr.json", infer::OwnFile::sweep},
                                                 {folder / "lr.svg", infer::OwnFile::sweep_plot}});
    if (!overwrite && is_taken(folder / "lr.json")) {
      refuse("{} holds a sweep already. Add --overwrite to replace it, or choose another --out.", out);
    }
  }
  world.barrier();
  training::Setup setup(config, source, world);
  setup.initialize();
  const training::Sweep sweep = training::sweep_rates(setup.stepper(), config.optimizer.sweep, world);
  if (world.is_root()) training::write_sweep(out, sweep);
  print_result(fmt::format("Suggested optimizer.lr: {:.3g}", sweep.suggested));
  print_result("Plot: " + (fs::path(out) / "lr.svg").string());
  return 0;
}

const Registration registration({
    "find-lr",
    "Sweep the learning rate, and suggest one",
    "shardseg find-lr launch/recipes/mri.json --data Task04 --out sweep",
    {config_option(config_file),
     data_flags.data_option(),
     data_flags.image_option(),
     data_flags.label_option(),
     {"--out", &out, "The folder for lr.json and lr.svg", true, "DIR"},
     set_option(assignments),
     {"--overwrite", &overwrite, "Replace the sweep that --out holds"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli::find_lr_command
