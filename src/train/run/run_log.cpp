#include "train/run/run_log.h"

#include <fmt/core.h>

#include <set>

#include "core/files.h"
#include "core/json.h"
#include "core/log.h"
#include "core/text.h"
#include "infer/metrics/statistics.h"
#include "io/url.h"
#include "report/history.h"
#include "runtime/threads.h"
#include "shardseg/version.h"

namespace shardseg::training {
namespace {

constexpr double kRefreshSeconds = 15;

/// The shortest decimal that gives the float back, so that 0.003 is not written as 0.003000000026077032.
double shortest(float value) { return std::strtod(fmt::format("{}", value).c_str(), nullptr); }

Json describe_cases(const std::vector<data::CaseFiles>& cases) {
  Json list = Json::array();
  for (const data::CaseFiles& files : cases) {
    Json images = Json::array();
    for (const fs::path& image : files.images) images.push_back(io::in_full(image).string());
    list.push_back({{"name", files.name}, {"images", images}, {"labels", io::in_full(files.label).string()}});
  }
  return list;
}

Metrics metrics_in(const std::string& line) {
  const Json json = parse_json(line, "metrics.jsonl");
  const auto number = [](const Json& value) {
    if (value.is_boolean()) return value.get<bool>() ? 1.0 : 0.0;
    return value.is_number() ? value.get<double>() : NAN;
  };
  Metrics metrics;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_object()) {
      metrics[key] = number(value);
      continue;
    }
    for (const auto& [name, each] : value.items()) metrics[fmt::format("{}/{}", key, name)] = number(each);
  }
  return metrics;
}

/// The time to the target counts steps and validations, in all of a run's jobs, and nothing else.
void add_merit(const fs::path& run, double target, Json& facts) {
  if (target == 0) return;
  report::History history;
  history.catch_up(run / "metrics.jsonl");
  if (history.best_dice < target) return;
  const double seconds = history.total_step_seconds + history.total_validation_seconds;
  facts["seconds_to_target"] = seconds;
  facts["figure_of_merit"] = 1e6 / seconds;
  inform("Steps and validations took {:.1f} s to the target: a figure of merit of {:.1f} per megasecond.",
         seconds, 1e6 / seconds);
}

}  // namespace

RunLog::RunLog(const TrainOptions& options, Setup& setup, int64_t done_steps, bool fits_steps)
    : options_(options),
      run_(options.out),
      setup_(setup),
      events_(run_, done_steps),
      report_(run_),
      fits_steps_(fits_steps) {}

void RunLog::add_lines(const std::vector<std::string>& lines,
                       const std::function<void(const Metrics&)>& callback) {
  append_file(run_ / "metrics.jsonl", join(lines, "\n") + "\n");
  events_.add(lines);
  if (!callback) return;
  for (const std::string& line : lines) callback(metrics_in(line));
}

void RunLog::add_steps(int64_t done, const std::vector<kernels::StepRecord>& records, double seconds,
                       double data_seconds) {
  std::vector<std::string> lines;
  for (const kernels::StepRecord& record : records) {
    Json line{{"step", ++done},
              {"loss", shortest(record.loss)},
              {"grad_norm", shortest(record.grad_norm)},
              {"lr", shortest(record.lr)},
              {"loss_scale", record.loss_scale},
              {"skipped", record.skipped != 0},
              {"seconds", shortest(static_cast<float>(seconds))},
              {"data_seconds", shortest(static_cast<float>(data_seconds))}};
    if (setup_.stepper().spec().type() == DType::fp16) line["underflow"] = shortest(record.underflow);
    lines.push_back(dump_json(line));
  }
  add_lines(lines, options_.on_step);
}

void RunLog::add_validation(int64_t step, const infer::Summary& summary, double seconds) {
  Json per_class = Json::object();
  std::set<std::string> names;
  for (size_t i = 0; i < summary.structures.size(); ++i) {
    const std::string& name = summary.structures[i].name;
    const std::optional<double> dice = summary.mean_dice(i);
    if (names.insert(name).second) add_member(per_class, name, dice ? Json(*dice) : Json());
  }
  Json line{{"step", step},
            {"val_dice", summary.foreground_dice().value_or(NAN)},
            {"val_dice_per_class", per_class},
            {"val_seconds", seconds}};
  for (const infer::InstanceMetric& metric : infer::instance_metrics()) {
    if (summary.has_instances()) line[metric.logged] = infer::spread_of(summary, metric).mean.value_or(NAN);
  }
  if (setup_.config().train.count_absent) line["val_score"] = summary.score(true).value_or(NAN);
  add_lines({dump_json(line)}, options_.on_validation);
}

void RunLog::tick() {
  if (refreshing_.valid()) {
    if (refreshing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    refreshing_.get();
    since_refresh_.lap();
  }
  if (since_refresh_.seconds() < kRefreshSeconds) return;
  refreshing_ = std::async(std::launch::async, [this] { report_.refresh(); });
}

void RunLog::set_memory(const StepEstimate& planned, size_t peak_resident) {
  planned_ = planned;
  peak_resident_ = peak_resident;
}

void RunLog::set_status(const std::string& status, const std::string& reason) {
  const StepSpec& spec = setup_.stepper().spec();
  const DeviceInfo device = setup_.runtime().device->info();
  Json facts{{"version", kRunFormatVersion},
             {"shardseg", version()},
             {"status", status},
             {"reason", reason},
             {"fits_steps", fits_steps_},
             {"device", device.kind + ": " + device.name},
             {"precision", name_of(spec.type())},
             {"ranks", spec.grid.ranks()},
             {"replicas", spec.grid.replicas},
             {"shards", spec.grid.shards},
             {"threads", runtime::thread_count()},
             {"parameters", spec.network.learned_count()},
             {"memory",
              {{"activations", planned_.activation_bytes},
               {"parameters", planned_.parameter_bytes},
               {"staging", planned_.staging_bytes},
               {"peak_resident", peak_resident_}}},
             {"sent_bytes_per_step", planned_.step.sent_bytes()},
             {"labels", data::labels_to_json(spec.labels)},
             {"validation_cases", describe_cases(setup_.data().validation_cases())}};
  if (status == "finished") add_merit(run_, spec.config.train.target_dice, facts);
  write_json(run_ / "run.json", facts);
  if (refreshing_.valid()) refreshing_.get();
  report_.refresh();
}

}  // namespace shardseg::training
