// The calls of a model that stays loaded between them.
#include <omp.h>

#include <bit>

#include "bindings/calls.h"
#include "infer/used_keys.h"
#include "shardseg/predictor.h"

namespace shardseg::bindings {
namespace {

struct OnDevice {
  OnDevice(Config config, const std::vector<std::filesystem::path>& files, const Group& world)
      : runtime(open_runtime(config, world)), predictor(runtime, config, files) {}

  Runtime runtime;
  Predictor predictor;
  int threads = omp_get_max_threads();  // Its scratch memory is sized for these.
};

struct Loaded {
  Config config;
  std::vector<std::filesystem::path> files;
  std::unique_ptr<OnDevice> open;
  std::map<std::string, Array> result;

  Predictor& predictor(const Group& world) {
    if (!open) open = std::make_unique<OnDevice>(config, files, world);
    omp_set_num_threads(open->threads);
    return open->predictor;
  }
};

/// Never destroyed, since a GPU's driver may be gone by then.
std::map<int64_t, Loaded>& loaded_models() {
  static auto* models = new std::map<int64_t, Loaded>;
  return *models;
}

Loaded& model_of(const Call& call) { return loaded_models().at(call.request.at("handle")); }

Box box_in(const Json& corners) { return {corners.at(0), corners.at(1)}; }

}  // namespace

Json load_call(const Call& call) {
  const std::vector<std::string> files = call.request.at("models");
  Loaded loaded{call.config(), {files.begin(), files.end()}};
  infer::require_keys_of_predict(loaded.config);
  const ModelInterface model = loaded.predictor(call.world).model_interface();
  loaded_models()[call.request.at("handle")] = std::move(loaded);
  return {{"channels", model.channels}, {"names", model.label_names}, {"values", model.label_values}};
}

Json predict_files_call(const Call& call) {
  const Json& request = call.request;
  PredictOptions options{.format = request.value("format", ""), .mask = request.value("mask", "")};
  if (request.contains("region")) options.region = box_in(request["region"]);
  Json cases = Json::array();
  for (const CaseOutcome& outcome :
       model_of(call)
           .predictor(call.world)
           .predict(request.at("input").get<std::string>(), request.at("out").get<std::string>(), options)) {
    cases.push_back(
        {{"name", outcome.name}, {"output", outcome.output.string()}, {"problem", outcome.problem}});
  }
  return cases;
}

Json predict_array_call(const Call& call) {
  Loaded& model = model_of(call);
  const ArrayPrediction found =
      model.predictor(call.world).predict(call.host.array(call.request.at("image")));
  model.result = {{"labels", found.labels}};
  if (found.probabilities) model.result["probabilities"] = *found.probabilities;
  if (found.uncertainty) model.result["uncertainty"] = *found.uncertainty;
  Json answer{{"objects", found.objects}};
  for (const auto& [name, array] : model.result)
    answer[name] = {{"type", array.type}, {"shape", array.shape}, {"channels", array.channels}};
  return answer;
}

Json read_result_call(const Call& call) {
  const Json& request = call.request;
  model_of(call)
      .result.at(request.at("array"))
      .read(box_in(request.at("box")), request.at("channel"),
            std::bit_cast<void*>(request.at("address").get<uintptr_t>()));
  return {};
}

Json drop_result_call(const Call& call) {
  model_of(call).result.clear();
  return {};
}

Json unload_call(const Call& call) {
  loaded_models().erase(call.request.at("handle").get<int64_t>());
  return {};
}

void disconnect_models() {
  for (auto& [handle, model] : loaded_models()) {
    if (model.open && model.open->runtime.world.size() > 1) model.open.reset();
  }
}

}  // namespace shardseg::bindings
