#pragma once

#include <fmt/core.h>

#include "core/json.h"
#include "shardseg/config/model.h"

namespace shardseg::nn {

inline constexpr Int3 kOne{1, 1, 1};

/// Writes a built-in network down as the graph that a user could give. Calls take and return the names of
/// layers.
class GraphWriter {
 public:
  using Name = std::string;

  explicit GraphWriter(const ModelConfig& model) : model_(model) {}

  Name add(const Name& name, const char* kind, const std::vector<Name>& inputs,
           const Json& keys = Json::object());
  /// The config's norm, ReLU and dropout. Each returns `input` if the config has none.
  Name norm(const Name& name, const Name& input);
  Name relu(const Name& name, const Name& input);
  Name dropout(const Name& name, const Name& input);
  /// Add coarser heads first.
  void add_output(const Name& name) { outputs_.insert(outputs_.begin(), name); }
  /// Sets the "keep" of the layer `name`.
  void keep(const Name& name, const char* when) { layers_[positions_.at(name)]["keep"] = when; }

  Json finish() { return {{"layers", std::move(layers_)}, {"outputs", outputs_}}; }

 private:
  const ModelConfig& model_;
  Json layers_ = Json::array();
  std::map<Name, size_t> positions_;
  std::vector<Name> outputs_;
};

/// Each takes a complete config.
Json unet_graph(const ModelConfig& model, int64_t channels);
Json mednext_graph(const ModelConfig& model);
Json scaffold_graph(const ModelConfig& model);
Json segresnet_graph(const ModelConfig& model);

}  // namespace shardseg::nn
