#pragma once

#include <string>
#include <vector>

#include "shardseg/box.h"

namespace shardseg {

enum class NormKind : uint8_t { batch, instance, group, none };
enum class BlockKind : uint8_t { plain, residual, monai_residual, mednext, segresnet, scaffold };
enum class Downsample : uint8_t { stride, max_pool };
enum class Preset : uint8_t { none, resenc_m, resenc_l, resenc_xl };

/// Lists hold one entry per level, finest first. Empty ones are filled in by planning.
struct ModelConfig {
  std::vector<int64_t> widths;
  std::vector<Int3> strides;
  std::vector<Int3> kernels;
  std::vector<int64_t> blocks;
  std::vector<int64_t> decoder_blocks;  // The coarsest level has no decoder.
  BlockKind block = BlockKind::plain;
  Downsample downsample = Downsample::stride;
  NormKind norm = NormKind::batch;
  int64_t groups = 8;
  double slope = 0.01;
  bool deep_supervision = false;
  std::string init;
  std::vector<std::string> freeze;
  std::string graph;  // A whole network as the text of a JSON object, in place of a built-in one.
  std::vector<int64_t> expansions;  // How much a MedNeXt block widens.
  double dropout = 0;
  Preset preset = Preset::none;
  bool prior = false;  // The heads' biases start from how common each class is, and not from 0.
};

}  // namespace shardseg
