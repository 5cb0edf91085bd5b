#pragma once

#include <filesystem>
#include <string>

#include "nn/file/outputs.h"
#include "nn/file/safetensors.h"
#include "nn/graph/network.h"
#include "shardseg/config.h"

namespace shardseg::nn {

/// How the outputs of a model of instances become objects. Validation fits it.
struct Decoding {
  double merge_threshold = 0.3;  // The mean affinity from which two fragments are one object.
  int64_t min_size = 16;         // In the network's voxels.
};

/// What `model.safetensors` holds: all that prediction needs.
struct Model {
  ModelConfig network;
  LossKind output = LossKind::softmax;
  Int3 patch{};
  int64_t channels = 1;
  data::LabelSet labels;
  std::string preprocessing;  // JSON, which src/data writes and reads.
  Weights weights;
  std::string
      graph;  // As a file stored it. It then overrules `network`, whose builder may have changed since.
  std::vector<int> in_one_piece;  // Ascending: the classes of which prediction keeps the largest component.
  Decoding decoding;

  int64_t outputs() const { return output_count(labels, output); }
  Network build() const {
    return graph.empty() ? build_network(network, channels, outputs())
                         : build_graph(graph, channels, outputs());
  }
};

/// `path` itself, or the final model if it is a run's folder. Throws InputError if that has none.
std::filesystem::path model_file(const std::filesystem::path& path);
/// Reads `model_file(path)`. Throws InputError if it is missing or damaged.
Model load_model(const std::filesystem::path& path);
/// Empty for a file of plain tensors, which has no metadata. Otherwise takes the file's tensors.
std::optional<Model> model_in(TensorFile& file, const std::string& origin);
void save_model(const std::filesystem::path& path, const Model& model);

}  // namespace shardseg::nn
