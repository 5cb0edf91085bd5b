#pragma once

#include <filesystem>
#include <string>

#include "data/labels.h"
#include "nn/safetensors.h"
#include "shardseg/config.h"

namespace shardseg {

/// What `model.safetensors` holds: all that prediction needs.
struct Model {
  ModelConfig network;
  LossKind output = LossKind::softmax;
  Int3 patch{};
  int64_t channels = 1;
  LabelSet labels;
  std::string preprocessing;  // JSON, which src/data writes and reads.
  Weights weights;

  /// Softmax has one output per class, and sigmoid one per entry of `labels.foreground()`.
  int64_t outputs() const {
    return output == LossKind::softmax ? labels.classes() : static_cast<int64_t>(labels.foreground().size());
  }
};

/// `path` is a model file, or a run's folder. Throws InputError if it is missing or damaged.
Model load_model(const std::filesystem::path& path);
/// Empty for a file of plain tensors, which has no metadata. Otherwise takes the file's tensors.
std::optional<Model> model_in(TensorFile& file, const std::string& origin);
void save_model(const std::filesystem::path& path, const Model& model);

}  // namespace shardseg
