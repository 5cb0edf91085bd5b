// The calls that keep nothing afterwards.
#include "bindings/calls.h"
#include "core/text.h"
#include "data/dataset/held_cases.h"
#include "infer/evaluation.h"
#include "infer/used_keys.h"
#include "shardseg/trainer.h"
#include "train/planning/plan_job.h"

namespace shardseg::bindings {
namespace {

data::Source files_in(const Json& request) {
  const auto images = request.value("images", std::vector<std::string>());
  return {request.value("data", ""), {images.begin(), images.end()}, request.value("label", "")};
}

infer::JudgeOptions judging(const Call& call, const Config& config) {
  infer::JudgeOptions options{.ignore = config.data.ignore_label};
  options.surfaces = call.request.at("surfaces");
  options.tolerance = call.request.value("tolerance", options.tolerance);
  options.shape_only = call.request.at("shape_only");
  options.instances = call.request.at("instances");
  options.skeletons = call.request.at("skeletons");
  return options;
}

}  // namespace

Config Call::config() const {
  Config config = Config::load(request.value("config_file", ""), {});
  config.merge(dump_json(request.value("config", Json::object())), "config");
  return config;
}

Json train_call(const Call& call) {
  const Json& request = call.request;
  const data::Source files = files_in(request);
  TrainOptions options{.data = files.dataset,
                       .out = request.at("out").get<std::string>(),
                       .resume = request.at("resume"),
                       .overwrite = request.at("overwrite"),
                       .stop_at = request.at("stop_at"),
                       .images = files.images,
                       .label = files.label,
                       .arrays = call.host.cases(request.value("cases", Json::array()))};
  if (request.at("on_step")) options.on_step = [&](const Metrics& line) { call.host.send("on_step", line); };
  if (request.at("on_validation"))
    options.on_validation = [&](const Metrics& line) { call.host.send("on_validation", line); };
  const TrainResult result = train(call.config(), options, call.world);
  return {{"finished", result.end == TrainEnd::finished},
          {"steps", result.steps},
          {"dice", result.dice.value_or(NAN)}};
}

Json plan_call(const Call& call) {
  const data::HeldCases arrays(call.host.cases(call.request.value("cases", Json::array())));
  training::PlanOptions options{.source = arrays.source_or(files_in(call.request)),
                                .channels = call.optional<int64_t>("channels"),
                                .classes = call.optional<int64_t>("classes"),
                                .ranks = call.optional<int64_t>("ranks"),
                                .ranks_per_machine = call.optional<int64_t>("ranks_per_machine"),
                                .threads = call.optional<int64_t>("threads"),
                                .bench = call.request.value("bench", "")};
  if (const auto memory = call.optional<std::string>("memory")) options.memory = parse_bytes(*memory);
  return parse_json(training::plan_json(training::plan_job(call.config(), options, call.world).value()),
                    "The plan");
}

Json evaluate_call(const Call& call) {
  const Config config = call.config();
  infer::require_keys_of_evaluate(config);
  infer::Summary pooled;
  for (const Json& pair : call.request.at("pairs")) {
    std::deque<io::HeldArray> held;
    const auto path_of = [&](const char* role) -> std::filesystem::path {
      if (pair.at(role).is_string()) return pair[role].get<std::string>();
      const std::string name = fmt::format("{}/{}", role, pair.at("name").get<std::string>());
      return held.emplace_back(call.host.array(pair[role]), name).path();
    };
    pooled.add(infer::evaluate(call.world, {path_of("prediction")}, path_of("truth"), judging(call, config),
                               config));
  }
  return parse_json(infer::summary_json(pooled), "The summary");
}

Json check_graph_call(const Call& call) {
  const Json& request = call.request;
  return parse_json(
      nn::build_graph(dump_json(request.at("graph")), request.at("channels"), request.at("outputs")).graph,
      "The graph");
}

}  // namespace shardseg::bindings
