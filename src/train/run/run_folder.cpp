#include "train/run/run_folder.h"

#include <fstream>
#include <set>

#include "core/fail.h"
#include "core/json.h"
#include "data/dataset/source.h"
#include "infer/output/kept_predictions.h"
#include "infer/output/output_names.h"
#include "infer/output/own_files.h"
#include "nn/file/model.h"
#include "shardseg/version.h"
#include "train/run/checkpoint_folder.h"
#include "train/run/resume.h"
#include "train/run/run_log.h"

namespace shardseg::training {
namespace {

using infer::OwnFile;

constexpr const char* kEventsFolder = "tensorboard";
// Two more statuses of run.json: no step has been taken, and --overwrite is deleting an earlier run.
constexpr const char* kPreparing = "preparing";
constexpr const char* kReplacing = "replacing";

const std::map<std::string, OwnFile>& run_files() {
  static const std::map<std::string, OwnFile> kinds{
      {"run.json", OwnFile::run_facts},      {"config.json", OwnFile::config},
      {"metrics.jsonl", OwnFile::metrics},   {"report.html", OwnFile::report},
      {"model.safetensors", OwnFile::model}, {"best.safetensors", OwnFile::model},
      {"summary.json", OwnFile::summary},    {"samples.png", OwnFile::picture},
      {"lr.json", OwnFile::sweep},           {"lr.svg", OwnFile::sweep_plot}};
  return kinds;
}

constexpr std::array kAlwaysWritten{"run.json", "config.json", "metrics.jsonl", "report.html",
                                    "model.safetensors"};
constexpr std::array kWrittenByValidation{"best.safetensors", "summary.json"};

bool describes_the_run(OwnFile kind) { return kind == OwnFile::run_facts || kind == OwnFile::config; }

fs::path lock_of(const TrainOptions& options) {
  if (options.out.empty()) refuse("A run needs a folder of its own. Choose another --out.");
  data::require_outside({options.data, options.images, options.label}, options.out, "--out");
  return options.out / kLockFile;
}

/// An empty object unless it is shardseg's.
Json read_own(const fs::path& run, const char* name) {
  return infer::is_own(run / name, run_files().at(name)) ? read_json(run / name) : Json::object();
}

/// events.out.tfevents.SECONDS.MICROSECONDS.PROCESS. Other writers put a host's name there.
bool is_own_event_file(const fs::path& file) {
  constexpr std::string_view kStart = "events.out.tfevents.";
  const std::string name = file.filename();
  return name.starts_with(kStart) &&
         name.find_first_not_of("0123456789.", kStart.size()) == std::string::npos &&
         name.rfind('.') == name.find('.', kStart.size()) + 7 && infer::is_own(file, OwnFile::events);
}

}  // namespace

RunFolder::RunFolder(const TrainOptions& options)
    : run_(options.out), overwrites_(options.overwrite), lock_(lock_of(options)) {
  status_ = read_own(run_, "run.json").value("status", "");
  if (!has_begun() && !own_checkpoints(run_).empty()) status_ = "stopped";
  if (status_ == kReplacing && !overwrites_) {
    refuse("A job was killed while it replaced the run in {}. Start it again with --overwrite.",
           run_.string());
  }
  if (has_begun() && !options.resume && !overwrites_) {
    refuse(
        "{} holds a run already. Add --resume to continue it, --overwrite to replace it, or choose another "
        "--out.",
        run_.string());
  }
  for (const char* folder : {kCheckpointsFolder, kEventsFolder}) require_writable(run_ / folder);
  for (const char* name : kAlwaysWritten) {
    if (!overwrites_ && !may_replace(name)) infer::refuse_to_replace(run_ / name);
  }
}

bool RunFolder::has_begun() const { return !status_.empty() && status_ != kPreparing; }

bool RunFolder::may_replace(const char* name) const {
  if (!is_taken(run_ / name)) return true;
  const OwnFile kind = run_files().at(name);
  const bool of_a_sweep = kind == OwnFile::sweep || kind == OwnFile::sweep_plot;
  const bool announced = (before_announcing_ || status_ == kPreparing) && describes_the_run(kind);
  if (!has_begun() && !announced && !(of_a_sweep && overwrites_)) return false;
  // Any program's picture looks alike, so the run must have asked for one.
  if (kind == OwnFile::picture && read_own(run_, "config.json").value("/data/preview"_json_pointer, 0) == 0)
    return false;
  return infer::is_own(run_ / name, kind);
}

EarlierJob RunFolder::earlier_job() const {
  if (status_.empty()) return {};
  const Json facts = read_own(run_, "run.json");
  return {infer::is_own(run_ / "config.json", OwnFile::config) ? read_file(run_ / "config.json") : "",
          facts.contains("labels") ? dump_json(facts["labels"]) : "", facts.value("fits_steps", false)};
}

void RunFolder::write_status(const char* status, bool fits_steps) const {
  write_json(run_ / "run.json", {{"version", kRunFormatVersion},
                                 {"shardseg", version()},
                                 {"status", status},
                                 {"fits_steps", fits_steps}});
}

void RunFolder::announce(const Config& asked) {
  if (has_begun() || !may_replace("run.json") || !may_replace("config.json")) return;
  const auto content = [&](const char* name) { return is_taken(run_ / name) ? read_file(run_ / name) : ""; };
  before_announcing_ = {content("run.json"), content("config.json")};
  write_status(kPreparing, asked.train.max_minutes > 0 && !asked.is_given("train.steps"));
  write_file(run_ / "config.json", asked_json(asked));
}

void RunFolder::withdraw() {
  if (!before_announcing_) return;
  const auto [facts, config] = *std::exchange(before_announcing_, std::nullopt);
  for (const auto& [name, content] : {std::pair{"config.json", config}, std::pair{"run.json", facts}}) {
    if (content.empty()) {
      fs::remove(run_ / name);
    } else {
      write_file(run_ / name, content);
    }
  }
}

std::vector<fs::path> RunFolder::own_results() const {
  std::vector<fs::path> files;
  if (!has_begun()) return files;
  for (const auto& [name, kind] : run_files()) {
    if (!describes_the_run(kind) && is_taken(run_ / name) && may_replace(name.c_str()))
      files.push_back(run_ / name);
  }
  for (const std::string& name : names_in(run_ / kEventsFolder)) {
    if (is_own_event_file(run_ / kEventsFolder / name)) files.push_back(run_ / kEventsFolder / name);
  }
  for (const fs::path& file : own_checkpoints(run_)) files.push_back(file);
  return files;
}

void RunFolder::adopt_predictions() const {
  const Json facts = read_own(run_, "run.json");
  if (!facts.contains("validation_cases") || facts.contains("fits_steps")) return;
  const infer::KeptPredictions kept(run_);
  for (const Json& scored : read_own(run_, "summary.json").value("metric_per_case", Json::array())) {
    kept.adopt(fs::path(scored.value("prediction_file", "")).filename());
  }
  if (facts.value("status", "") != "validating") return;
  for (const Json& entry : facts["validation_cases"]) {
    kept.adopt(infer::prediction_path({}, {entry.at("name"), {entry.at("images").at(0).get<std::string>()}}));
  }
}

void RunFolder::require_room(const Config& config, const data::TrainingData& data, bool starts) const {
  std::vector<const char*> names(kAlwaysWritten.begin(), kAlwaysWritten.end());
  const bool validates = !data.validation_cases().empty();
  // In a run, a model or scores that someone has left under these names would pass for its own.
  if (validates || !has_begun())
    names.insert(names.end(), kWrittenByValidation.begin(), kWrittenByValidation.end());
  if (starts && config.optimizer.auto_lr) names.insert(names.end(), {"lr.json", "lr.svg"});
  if (starts && config.data.preview > 0) names.push_back("samples.png");
  for (const char* name : names) {
    if (!may_replace(name)) infer::refuse_to_replace(run_ / name);
  }
  adopt_predictions();
  const infer::KeptPredictions kept(run_);
  if (validates) kept.require_room(data.validation_cases());

  std::set<fs::path> doomed;
  for (const auto& files : {own_results(), kept.own()}) {
    for (const fs::path& file : files) doomed.insert(resolved(file.parent_path()) / file.filename());
  }
  const auto require_kept = [&](const fs::path& input, const char* role) {
    if (doomed.empty() || !doomed.contains(resolved(input))) return;
    refuse("{} is {}, and this run would replace it. Copy it elsewhere, or choose another --out.",
           input.string(), role);
  };
  if (starts && !config.model.init.empty())
    require_kept(nn::model_file(config.model.init), "the model to start from");
  for (const auto* cases : {&data.training_cases(), &data.validation_cases()}) {
    for (const data::CaseFiles& files : *cases) {
      require_kept(files.label, "part of the data set");
      for (const fs::path& image : files.images) require_kept(image, "part of the data set");
    }
  }
}

void RunFolder::begin(const Config& config, bool fits_steps) {
  before_announcing_.reset();
  for (const char* folder : {".", kCheckpointsFolder, infer::kValidationFolder}) clear_pending(run_ / folder);
  const bool replaces = overwrites_ && has_begun();
  if (replaces) {
    const std::vector<fs::path> results = own_results();
    write_status(kReplacing, fits_steps);
    clear_last_validation(run_);
    for (const fs::path& file : results) fs::remove(file);
  }
  write_file(run_ / "config.json", config.to_json());
  if (replaces || !has_begun()) write_status("training", fits_steps);
}

int64_t RunFolder::rewind(int64_t step) const {
  const fs::path metrics = run_ / "metrics.jsonl";
  PendingPath rewound(metrics);
  std::ifstream lines(metrics, std::ios::binary);
  std::ofstream kept(rewound.path(), std::ios::binary);
  int64_t validated = -1;
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const int64_t number =
        std::atoll(line.c_str() + (line.find(':') + 1));  // Every line starts with its step.
    if (!line.ends_with("}") || number > step) continue;
    kept << line << '\n';
    if (line.find("\"val_dice\"") != std::string::npos) validated = number;
  }
  if (is_taken(metrics) && !lines.eof())
    fail("Cannot read {}. Check the disk, and resume again.", metrics.string());
  kept.close();
  if (!kept) fail_to_write(metrics, errno);
  rewound.commit();
  return validated;
}

void clear_last_validation(const fs::path& run) {
  if (infer::is_own(run / "summary.json", OwnFile::summary)) fs::remove(run / "summary.json");
  infer::KeptPredictions(run).clear();
}

}  // namespace shardseg::training
