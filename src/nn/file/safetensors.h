#pragma once

#include <filesystem>

#include "nn/file/weights.h"

namespace shardseg::nn {

struct TensorFile {
  Weights tensors;
  std::map<std::string, std::string> metadata;
  bool verified = false;  // The file has a checksum, and it matches.
};

/// Reads fp64, fp32, fp16 and bf16 tensors, and skips the others. Throws InputError if the file is damaged.
TensorFile read_safetensors(const std::filesystem::path& path);
/// Writes fp32 in one step, with a checksum that reading verifies.
void write_safetensors(const std::filesystem::path& path, const Weights& tensors,
                       std::map<std::string, std::string> metadata);

}  // namespace shardseg::nn
