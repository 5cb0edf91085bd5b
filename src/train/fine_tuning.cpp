#include "train/fine_tuning.h"

#include "core/fail.h"
#include "core/json.h"
#include "core/log.h"
#include "core/text.h"
#include "nn/file/parameters.h"
#include "nn/models/model_config.h"

namespace shardseg::training {
namespace {

/// In the metadata of a file from `from_torch`, which has a network but is no model yet.
constexpr const char* kGraphKey = "shardseg.graph";

bool names_a_network(const Config& config) {
  return !config.model.widths.empty() || config.is_given("model.block");
}

/// Inherited values count as given, so that planning leaves them alone.
template <class T>
void inherit(Config& config, const char* key, T& field, const T& value) {
  if (config.given.insert(key).second) field = value;
}

void inherit_levels(Config& config, const ModelConfig& source) {
  ModelConfig& model = config.model;
  inherit(config, "model.widths", model.widths, source.widths);
  inherit(config, "model.norm", model.norm, source.norm);
  if (model.widths.size() != source.widths.size()) return;
  inherit(config, "model.strides", model.strides, source.strides);
  inherit(config, "model.kernels", model.kernels, source.kernels);
  inherit(config, "model.blocks", model.blocks, source.blocks);
  inherit(config, "model.decoder_blocks", model.decoder_blocks, source.decoder_blocks);
  if (model.block == source.block) inherit(config, "model.expansions", model.expansions, source.expansions);
}

void inherit_model(Config& config, const nn::Model& source) {
  ModelConfig& model = config.model;
  inherit(config, "data.patch", config.data.patch, source.patch);
  const Task task = source.labels.instances ? Task::instances : Task::semantic;
  inherit(config, "data.task", config.data.task, task);
  if (config.data.task == task) inherit(config, "loss.kind", config.loss.kind, source.output);
  if (!names_a_network(config)) inherit(config, "model.graph", model.graph, source.network.graph);
  if (!model.graph.empty() || !source.network.graph.empty()) return;
  inherit(config, "model.block", model.block, source.network.block);
  inherit_levels(config, source.network);
  inherit(config, "model.dropout", model.dropout, source.network.dropout);
  inherit(config, "model.downsample", model.downsample, source.network.downsample);
  inherit(config, "model.groups", model.groups, source.network.groups);
  inherit(config, "model.slope", model.slope, source.network.slope);
  inherit(config, "model.deep_supervision", model.deep_supervision, source.network.deep_supervision);
}

/// The plain network that bare tensors imply. Its widths are empty if they imply none.
ModelConfig implied_network(const nn::Weights& tensors) {
  const auto filter = [&](const std::string& name) {
    const auto found = tensors.find(name);
    return found != tensors.end() && found->second.shape.size() == 5 ? &found->second.shape : nullptr;
  };
  ModelConfig model;
  model.norm = tensors.contains("encoder.0.0.norm.running_mean") ? NormKind::batch : NormKind::instance;
  for (int level = 0; const auto* shape = filter(fmt::format("encoder.{}.0.conv.weight", level)); ++level) {
    const auto* up = filter(fmt::format("decoder.{}.up.weight", level - 1));
    const int64_t usual = level == 0 ? 1 : 2;
    model.widths.push_back((*shape)[0]);
    model.kernels.push_back(per_axis([&](int a) { return (*shape)[2 + a]; }));
    model.strides.push_back(per_axis([&](int a) { return up != nullptr ? (*up)[2 + a] : usual; }));
  }
  return model;
}

}  // namespace

StartingPoint::StartingPoint(Config& config) : path_(config.model.init) {
  if (!given()) return;
  nn::TensorFile file = nn::read_safetensors(nn::model_file(path_));
  if (std::optional<nn::Model> model = nn::model_in(file, path_)) {
    inherit_model(config, *model);
    preprocessing_ = model->preprocessing;
    tensors_ = std::move(model->weights);
  } else {
    tensors_ = std::move(file.tensors);
    if (file.metadata.contains(kGraphKey) && !names_a_network(config)) {
      const Json graph = parse_json(file.metadata[kGraphKey], "The graph in " + path_);
      inherit(config, "model.graph", config.model.graph, dump_json(graph));
    }
    const ModelConfig implied = implied_network(tensors_);
    if (!implied.widths.empty() && nn::is_unet(config.model) && !config.is_given("model.widths"))
      inherit_levels(config, implied);
  }
}

nn::Weights StartingPoint::take_weights(const nn::Network& network, nn::Weights weights) {
  if (!given()) return weights;
  std::vector<std::string> fresh;
  for (auto& [name, tensor] : weights) {
    auto stored = tensors_.extract(name);
    if (stored && stored.mapped().shape == tensor.shape) {
      tensor = std::move(stored.mapped());
    } else {
      fresh.push_back(stored ? fmt::format("{} (was {}, is {})", name, nn::shape_text(stored.mapped().shape),
                                           nn::shape_text(tensor.shape))
                             : name);
    }
  }
  if (fresh.size() == weights.size()) {
    refuse("No tensor of {} fits this network. Check model.init, and that its names are like {}.", path_,
           network.parameters[0].name);
  }
  inform("Kept {} of {} tensors from {}.", weights.size() - fresh.size(), weights.size(), path_);
  if (!fresh.empty()) inform("These start afresh: {}.", join(fresh));
  std::vector<std::string> unused;
  for (const auto& [name, tensor] : tensors_) unused.push_back(name);
  if (!unused.empty()) inform("These have no place in this network: {}.", join(unused));
  tensors_.clear();
  return weights;
}

}  // namespace shardseg::training
