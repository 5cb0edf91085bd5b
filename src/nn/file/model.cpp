#include "nn/file/model.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "nn/file/parameters.h"
#include "nn/graph/network.h"
#include "nn/models/model_config.h"

namespace shardseg::nn {
namespace {

/// Version 1 describes a U-Net by its config. Those keep to it, so that older readers can still open them.
constexpr int kUnetVersion = 1;
constexpr int kGraphVersion = 2;
/// A reader that overlooked its keys would take the outputs of instances for classes.
constexpr int kFormatVersion = 3;
constexpr const char* kMetadataKey = "shardseg";

void check_weights(const Model& model, const std::string& origin) {
  const Network network = [&] {
    try {
      Network built = model.build();
      built.check_patch(model.patch);
      return built;
    } catch (const InputError& error) {
      refuse("{} describes a network that cannot work. {}", origin, error.what());
    }
  }();
  for (const Parameter& parameter : network.parameters) {
    const auto found = model.weights.find(parameter.name);
    if (found == model.weights.end() || found->second.shape != parameter.shape) {
      refuse("{} lacks the tensor {} of shape {}. Copy it again, or choose another model.", origin,
             parameter.name, shape_text(parameter.shape));
    }
    const std::vector<float>& values = found->second.values;
    if (!std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); })) {
      refuse("In {}, {} is not finite. Choose another model.", origin, parameter.name);
    }
  }
}

Decoding decoding_in(const Json& json, LossKind output, const std::string& origin) {
  const Decoding decoding{json.at("merge_threshold"), json.at("min_size")};
  if (decoding.merge_threshold < 0 || decoding.merge_threshold > 1 || decoding.min_size < 0 ||
      output != LossKind::sigmoid) {
    refuse("{} describes a decoding of instances that cannot work. Copy it again.", origin);
  }
  return decoding;
}

Model described_model(const Json& description, const std::string& origin) {
  const Json& version = description.at("version");
  if (version != kUnetVersion && version != kGraphVersion && version != kFormatVersion) {
    refuse("{} has model format {}, and this shardseg reads formats up to {}. Upgrade shardseg.", origin,
           dump_json(description.at("version")), kFormatVersion);
  }
  Config config;
  config.merge(dump_json({{"model", description.at("model")},
                          {"data.patch", description.at("patch")},
                          {"loss.kind", description.at("output")}}),
               origin);
  complete(config.model);
  const auto channels = description.at("channels").get<int64_t>();
  if (channels < 1 || channels > 65536)
    refuse("{} claims {} input channels. Copy it again.", origin, channels);
  const Json preprocessing = description.value("preprocessing", Json());
  Model model{config.model,
              config.loss.kind,
              config.data.patch,
              channels,
              data::labels_from_json(description.at("labels"), origin),
              preprocessing.is_null() ? "" : dump_json(preprocessing),
              {},
              description.contains("graph") || description.at("version") != kUnetVersion
                  ? dump_json(description.at("graph"))
                  : ""};
  model.in_one_piece = description.value("in_one_piece", model.in_one_piece);
  std::ranges::sort(model.in_one_piece);
  if (model.labels.instances) model.decoding = decoding_in(description.at("decoding"), model.output, origin);
  return model;
}

}  // namespace

std::optional<Model> model_in(TensorFile& file, const std::string& origin) {
  if (!file.metadata.contains(kMetadataKey)) return std::nullopt;
  try {
    Model model =
        described_model(parse_json(file.metadata[kMetadataKey], "The metadata of " + origin), origin);
    model.weights = std::move(file.tensors);
    check_weights(model, origin);
    return model;
  } catch (const Json::exception& error) {
    refuse("The metadata of {} is damaged ({}). Copy it again, or choose another model.", origin,
           error.what());
  }
}

fs::path model_file(const fs::path& path) {
  if (!fs::is_directory(path)) return path;
  fs::path file = path / "model.safetensors";
  if (!fs::exists(file)) {
    const fs::path best = path / "best.safetensors";
    refuse("{} holds no model.safetensors. Name a run that has finished, or a model file{}.", path.string(),
           fs::exists(best) ? ", such as " + best.string() : "");
  }
  return file;
}

Model load_model(const fs::path& path) {
  const fs::path source = model_file(path);
  TensorFile file = read_safetensors(source);
  std::optional<Model> model = model_in(file, source.string());
  if (!model) {
    refuse(
        "{} has tensors, but does not describe a shardseg model. Use it as model.init, or import it as "
        "docs/exchange.md shows.",
        source.string());
  }
  return std::move(*model);
}

void save_model(const fs::path& path, const Model& model) {
  Config config;
  config.model = model.network;
  config.loss.kind = model.output;
  Json settings = parse_json(config.to_json(), "The config");
  for (const char* of_training : {"init", "freeze", "preset", "prior"}) settings["model"].erase(of_training);
  const bool is_first_version = is_unet(model.network) && model.network.dropout == 0;
  if (is_first_version) {
    for (const char* newer : {"graph", "expansions", "dropout"}) settings["model"].erase(newer);
  }
  Json description{
      {"version", is_first_version ? kUnetVersion : kGraphVersion},
      {"model", settings["model"]},
      {"output", settings["loss"]["kind"]},
      {"patch", model.patch},
      {"channels", model.channels},
      {"labels", data::labels_to_json(model.labels)},
      {"preprocessing",
       model.preprocessing.empty() ? Json() : parse_json(model.preprocessing, "The preprocessing")},
      {"graph", parse_json(model.build().graph, "The graph")}};
  if (!model.in_one_piece.empty()) description["in_one_piece"] = model.in_one_piece;
  if (model.labels.instances) {
    description["version"] = kFormatVersion;
    description["decoding"] = {{"merge_threshold", model.decoding.merge_threshold},
                               {"min_size", model.decoding.min_size}};
  }
  write_safetensors(path, model.weights, {{kMetadataKey, dump_json(description)}});
}

}  // namespace shardseg::nn
