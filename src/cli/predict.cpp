#include "cli/command.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/text.h"
#include "infer/used_keys.h"
#include "io/checks.h"
#include "io/fields.h"
#include "io/url.h"
#include "shardseg/predictor.h"

namespace shardseg::cli::predict_command {
namespace {

struct {
  std::vector<std::string> models;
  std::string input;
  std::string out;
  std::string format;
  std::string memory;
  std::string mode;
  std::string overlap;
  std::string threshold;
  std::string largest_component;
  std::string spacing;
  std::string region;
  std::string mask;
  std::string probability_bits;
  std::string min_size;
  bool objects = false;
  bool uncertainty = false;
  bool mirror = false;
  bool probabilities = false;
  std::vector<std::string> assignments;
} arguments;

/// "2,1,1" as a JSON list. One number stands for `copies`.
std::string as_list(const std::string& text, size_t copies) {
  if (text.empty() || text == "auto" || text.starts_with("[")) return text;
  return "[" + (text.find(',') == std::string::npos ? join(std::vector(copies, text)) : text) + "]";
}

std::optional<Box> parse_region(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::vector<std::string> axes = io::split(text, ",");
  Box region;
  for (size_t a = 0; a < 3; ++a) {
    const std::vector<std::string> ends = io::split(axes.size() == 3 ? axes[a] : "", ":");
    const auto end = [&](size_t i) {
      return ends.size() == 2 ? io::parse_integer(io::trimmed(ends[i])).value_or(-1) : -1;
    };
    region.low[a] = end(0);
    region.high[a] = end(1);
    if (region.low[a] < 0 || region.high[a] <= region.low[a] || region.high[a] > io::kLongestAxis)
      refuse("--region {} is no box. Give voxels as D0:D1,H0:H1,W0:W1, such as 0:64,100:356,100:356.", text);
  }
  return region;
}

/// Each flag is short for a key.
Config configured() {
  Config config = Config::load({}, arguments.assignments);
  infer::require_keys_of_predict(config);
  const auto apply = [&](const std::string& key, const std::string& value) {
    if (!value.empty()) config.set("predict." + key + "=" + value);
  };
  if (!arguments.memory.empty())
    config.predict.memory = arguments.memory == "auto" ? 0 : parse_bytes(arguments.memory);
  apply("mode", arguments.mode);
  apply("overlap", arguments.overlap);
  apply("threshold", as_list(arguments.threshold, 1));
  apply("largest_component", arguments.largest_component);
  apply("spacing", as_list(arguments.spacing, 3));
  apply("min_size", arguments.min_size);
  config.predict.objects |= arguments.objects;
  config.predict.uncertainty |= arguments.uncertainty;
  config.predict.mirror |= arguments.mirror;
  apply("probability_bits", arguments.probability_bits);
  config.predict.probabilities |= arguments.probabilities || !arguments.probability_bits.empty();
  return config;
}

int run(const Group& world) {
  Config config = configured();
  const PredictOptions options{arguments.format, parse_region(arguments.region), arguments.mask};
  Runtime runtime = open_runtime(config, world);
  Predictor predictor(runtime, config, {arguments.models.begin(), arguments.models.end()},
                      MemoryScope::process);
  const std::vector<CaseOutcome> outcomes = predictor.predict(arguments.input, arguments.out, options);
  if (outcomes.size() == 1 && !outcomes[0].problem.empty()) throw InputError(outcomes[0].problem);

  std::vector<std::string> failures;
  size_t skipped = 0;
  for (const CaseOutcome& outcome : outcomes) {
    if (outcome.state == CaseOutcome::State::failed)
      failures.push_back(outcome.name + ": " + outcome.problem);
    if (outcome.state == CaseOutcome::State::skipped) ++skipped;
  }
  const size_t predicted = outcomes.size() - skipped - failures.size();
  print_result(fmt::format("Predicted {} case{} into {}{}.", predicted, predicted == 1 ? "" : "s",
                           io::without_secrets(arguments.out).string(),
                           skipped > 0 ? fmt::format(", and skipped {} finished before", skipped) : ""));
  if (!failures.empty()) {
    refuse("{} of {} cases failed. Mend them and run the same command again.\n  {}", failures.size(),
           outcomes.size(), join(failures, "\n  "));
  }
  return 0;
}

const Registration registration(
    {"predict",
     "Segment volumes of any size within a memory budget",
     "shardseg predict --model run --input scans --out predictions --memory 2G",
     {{"--model", &arguments.models, "A run or a model file; repeat it for an ensemble", true, "RUN|FILE"},
      {"--input", &arguments.input, "A volume, a folder of cases, or the URL of a Zarr or N5", true,
       "FILE|DIR|URL"},
      {"--out", &arguments.out, "The folder for the segmentations, which may be in S3", true, "DIR"},
      {"--region", &arguments.region, "Predict only these voxels; each end is excluded", false,
       "D0:D1,H0:H1,W0:W1"},
      {"--mask", &arguments.mask, "Background where this is 0; it may be coarser than the input", false,
       "VOLUME"},
      {"--format", &arguments.format, "Another format than the input's, such as .ome.zarr", false, "ENDING"},
      {"--memory", &arguments.memory, "The most that a rank may use, such as 2G", false, "SIZE"},
      {"--mode", &arguments.mode, "Blend overlapping tiles, or match one pass over the volume", false,
       "tiles|exact"},
      {"--overlap", &arguments.overlap, "Of tiles (default 0.5)", false, "X"},
      {"--mirror", &arguments.mirror, "Average over mirror images"},
      {"--probabilities", &arguments.probabilities, "Also write a volume of probabilities per output"},
      {"--probability-bits", &arguments.probability_bits,
       "Write probabilities as float32, or as bytes with 255 for 1", false, "32|8"},
      {"--uncertainty", &arguments.uncertainty, "Also write the variance among mirror images and models"},
      {"--objects", &arguments.objects, "Write an id for each connected component, and a table of them"},
      {"--min-size", &arguments.min_size, "Drop smaller objects or components", false, "VOXELS"},
      {"--threshold", &arguments.threshold, "The probability that a label must exceed", false, "P[,P...]"},
      {"--largest-component", &arguments.largest_component,
       "Keep only that, of each label or of all together; default: as the model has it", false,
       "each|foreground|none"},
      {"--spacing", &arguments.spacing, "In place of the header's, in the model's unit", false, "D,H,W"},
      set_option(arguments.assignments)},
     run});

}  // namespace
}  // namespace shardseg::cli::predict_command
