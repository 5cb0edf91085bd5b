#include <charconv>
#include <cmath>

#include "cli/command.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/text.h"
#include "infer/evaluation.h"
#include "infer/output/result_files.h"
#include "infer/used_keys.h"

namespace shardseg::cli::evaluate_command {
namespace {

constexpr double kNoTolerance = std::numeric_limits<double>::lowest();

struct {
  std::vector<std::string> predictions;
  std::string truth;
  std::string out;
  std::string ignore;
  double tolerance = kNoTolerance;
  bool no_surfaces = false;
  bool shape_only = false;
  bool instances = false;
  bool skeletons = false;
  std::string memory;
  std::vector<std::string> assignments;
} arguments;

std::optional<int64_t> ignore_label() {
  const std::string& text = arguments.ignore;
  if (text.empty()) return std::nullopt;
  int64_t value = 0;
  uint64_t large = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result read = text.starts_with('-') ? std::from_chars(text.data(), end, value)
                                                            : std::from_chars(text.data(), end, large);
  if (read.ec != std::errc() || *read.ptr != 0) {
    refuse("--ignore-label must be a whole number, but is {}.", text);
  }
  return value + static_cast<int64_t>(large);
}

/// Where both files go, less their ending.
fs::path output_stem() {
  const fs::path out = arguments.out;
  std::error_code unknown;
  if (fs::is_directory(out, unknown) || !out.has_filename()) return out / "summary";
  if (out.extension() != ".json" && out.extension() != ".csv") {
    refuse("--out {} must end in .json or .csv, or be a folder.", arguments.out);
  }
  if (out.stem() == "dataset") refuse("--out would write a dataset.json. Choose another name.");
  return out.parent_path() / out.stem();
}

/// A run's summary.json stands for its own validation.
void keep_other_runs(const fs::path& stem) {
  if (stem.filename() != "summary" || !infer::says_it_is_a_run(stem.parent_path())) return;
  const fs::path run = resolved(stem.parent_path());
  const fs::path scored = resolved(arguments.predictions[0]);
  if (arguments.predictions.size() == 1 && (scored == run || scored == run / "validation")) return;
  refuse("{}.json belongs to a run, and these are other predictions. Choose another --out.", stem.string());
}

int run(const Group& world) {
  if (!std::isfinite(arguments.tolerance) ||
      (arguments.tolerance < 0 && arguments.tolerance != kNoTolerance)) {
    refuse("--tolerance must be a distance of 0 or more, but is {}.", arguments.tolerance);
  }
  const Config config = Config::load({}, arguments.assignments);
  infer::require_keys_of_evaluate(config);
  const std::optional<int64_t> ignore = ignore_label() ? ignore_label() : config.data.ignore_label;
  if (config.data.ignore_label && config.data.ignore_label != ignore)
    refuse("--ignore-label and data.ignore_label differ. Give one.");
  const fs::path stem = arguments.out.empty() ? fs::path() : output_stem();
  const fs::path json = stem.string() + ".json";
  const fs::path csv = stem.string() + ".csv";
  std::optional<infer::ResultFiles> files;
  if (world.is_root() && !stem.empty()) {
    keep_other_runs(stem);
    files.emplace(
        std::vector<infer::ResultFile>{{json, infer::OwnFile::summary}, {csv, infer::OwnFile::scores_table}});
  }
  world.barrier();
  const infer::Summary summary =
      infer::evaluate(world, {arguments.predictions.begin(), arguments.predictions.end()}, arguments.truth,
                      {std::nullopt,
                       ignore,
                       !arguments.no_surfaces,
                       arguments.tolerance,
                       arguments.shape_only,
                       {},
                       arguments.instances,
                       arguments.skeletons,
                       arguments.memory.empty() ? 0 : parse_bytes(arguments.memory)},
                      config);
  if (files) {
    fs::remove(csv);  // Or it might outlast the JSON that it belongs to.
    infer::write_summary(json, summary);
    write_file(csv, infer::summary_csv(summary));
  }
  print_result(infer::summary_table(summary));
  return 0;
}

const Registration registration(
    {"evaluate",
     "Score segmentations against the truth",
     "shardseg evaluate --pred predictions --truth dataset/labelsTr --out summary.json",
     {{"--pred", &arguments.predictions, "Predictions, or a run; repeat it to pool folds", true, "DIR"},
      {"--truth", &arguments.truth, "Labels with the same names, or their data set", true, "DIR"},
      {"--out", &arguments.out, "Write this JSON file, and a CSV beside it", false, "FILE"},
      {"--ignore-label", &arguments.ignore, "The value of unlabelled voxels in the truth", false, "N"},
      {"--tolerance", &arguments.tolerance,
       "Of the surface Dice, in the files' unit (default 1, or a voxel if longer)", false, "X"},
      {"--no-surfaces", &arguments.no_surfaces, "Leave out HD95 and surface Dice"},
      {"--instances", &arguments.instances, "The values are ids: score objects, splits and merges"},
      {"--skeletons", &arguments.skeletons, "Add the skeleton Dice, which suits membranes"},
      {"--memory", &arguments.memory, "The most that a rank may use for instances, such as 2G", false,
       "SIZE"},
      {"--shape-only", &arguments.shape_only, "Accept predictions whose headers have another geometry"},
      set_option(arguments.assignments)},
     run});

}  // namespace
}  // namespace shardseg::cli::evaluate_command
