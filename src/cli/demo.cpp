#include "cli/command.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/lock.h"
#include "core/log.h"
#include "data/synth/synth.h"
#include "report/slices.h"
#include "shardseg/predictor.h"
#include "shardseg/trainer.h"

namespace shardseg::cli::demo_command {
namespace {

constexpr const char* kRecipe = R"({
  "data": {"patch": [32, 32, 32], "batch": 2, "validation": 0.2, "augment": "none"},
  "model": {"widths": [16, 32, 64], "deep_supervision": false},
  "optimizer": {"lr": 0.01},
  "train": {"steps": 200, "validate_every": 25}
})";

std::string out;
std::vector<std::string> assignments;

/// Never one that holds an earlier demo.
fs::path choose_folder() {
  if (!out.empty()) return out;
  std::string name = "shardseg-demo";
  for (int number = 2; is_taken(name); ++number) name = fmt::format("shardseg-demo-{}", number);
  return name;
}

/// All ranks share each patch, since that is what there is to show.
Int3 spatial_shards(int ranks) {
  Int3 shards{1, 1, 1};
  for (int factor = 2; ranks > 1; ++factor) {
    for (; ranks % factor == 0; ranks /= factor) *std::min_element(shards.begin(), shards.end()) *= factor;
  }
  return shards;
}

Config make_config(const fs::path& folder, int ranks) {
  Config config;
  config.merge(kRecipe, "the demo's recipe");
  config.set("parallel.shards=" + to_string(spatial_shards(ranks)));
  config.data.cache = folder / "cache";
  for (const std::string& assignment : assignments) config.set(assignment);
  return config;
}

fs::path predict(Config config, const fs::path& run, const fs::path& image, const fs::path& folder,
                 const Group& world) {
  Runtime runtime = open_runtime(config, world);
  const CaseOutcome outcome = Predictor(runtime, config, {run}).predict(image, folder).at(0);
  if (outcome.state == CaseOutcome::State::failed) fail("{}", outcome.problem);
  return outcome.output;
}

int run(const Group& world) {
  const fs::path folder = world.broadcast(world.is_root() ? choose_folder().string() : "");
  const Config config = make_config(folder, world.size());
  std::optional<Lock> lock;
  if (world.is_root()) {
    lock.emplace(folder / kLockFile);
    if (!holds_only_its_lock(folder))
      refuse("{} is not empty. Choose another --out, or remove it.", folder.string());
  }

  inform("1/3 Making noisy volumes of balls, boxes and rings.");
  data::synthesize({.cases = 40}, folder / "data", world);
  data::synthesize({.cases = 1, .seed = 1}, folder / "unseen", world);

  inform("2/3 Training a 3D U-Net on them.");
  const TrainResult result =
      train(config, {.data = folder / "data", .out = folder / "run", .handle_signals = true}, world);
  if (result.end == TrainEnd::signalled) return kStoppedStatus;

  inform("3/3 Predicting a volume that it has not seen.");
  const fs::path image = folder / "unseen/imagesTr/shapes_000_0000.nii.gz";
  const infer::CaseScores unseen{
      .prediction = predict(config, folder / "run", image, folder / "prediction", world),
      .truth = folder / "unseen/labelsTr/shapes_000.nii.gz"};
  if (!world.is_root()) return 0;
  const auto slices = report::draw_slices(image, unseen, {{"ball", {1}}, {"box", {2}}, {"ring", {3}}}, {});
  io::write_png(folder / "demo.png", report::side_by_side(slices));

  if (result.dice) print_result(fmt::format("Validation Dice: {:.3f}", *result.dice));
  print_result(
      fmt::format("Image, truth and prediction: {}\nCurves and scores: {}\n"
                  "Next, on your own data: shardseg train --data DATASET --out RUN",
                  (folder / "demo.png").string(), (folder / "run/report.html").string()));
  return 0;
}

const Registration registration({
    "demo",
    "Make data, train, predict, and draw the result",
    "mpirun -np 2 shardseg demo --out demo",
    {{"--out", &out, "A new or empty folder; default shardseg-demo", false, "DIR"}, set_option(assignments)},
    run,
});

}  // namespace
}  // namespace shardseg::cli::demo_command
