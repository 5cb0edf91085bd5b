#include "nn/models/model_config.h"

#include "core/fail.h"
#include "nn/graph/network_builder.h"
#include "nn/models/graph_writer.h"

namespace shardseg::nn {
namespace {

template <class T>
void fill_list(std::vector<T>& list, size_t count, const T& value, const char* key, const char* per) {
  if (list.empty()) list.assign(count, value);
  if (list.size() != count) {
    refuse("model.{} has {} entries, and model.widths calls for {}. Give one per {}.", key, list.size(),
           count, per);
  }
}

void require_nothing_beside_graph(const ModelConfig& model) {
  const std::vector<std::pair<const char*, bool>> used{{"widths", !model.widths.empty()},
                                                       {"strides", !model.strides.empty()},
                                                       {"kernels", !model.kernels.empty()},
                                                       {"blocks", !model.blocks.empty()},
                                                       {"decoder_blocks", !model.decoder_blocks.empty()},
                                                       {"expansions", !model.expansions.empty()},
                                                       {"block", model.block != BlockKind::plain},
                                                       {"downsample", model.downsample != Downsample::stride},
                                                       {"norm", model.norm != ModelConfig().norm},
                                                       {"groups", model.groups != ModelConfig().groups},
                                                       {"slope", model.slope != ModelConfig().slope},
                                                       {"deep_supervision", model.deep_supervision},
                                                       {"dropout", model.dropout != 0},
                                                       {"preset", model.preset != Preset::none}};
  for (const auto& [key, is_used] : used) {
    if (is_used)
      refuse("model.graph gives the whole network, so model.{} would be ignored. Leave one of them out.",
             key);
  }
}

void fill_blocks(ModelConfig& model) {
  const size_t levels = model.widths.size();
  const BlockKind kind = model.block;
  if (kind == BlockKind::segresnet && model.blocks.empty()) {
    model.blocks = {1, 2, 2};
    model.blocks.resize(levels, 4);
  }
  const bool in_pairs = kind == BlockKind::plain || kind == BlockKind::mednext || kind == BlockKind::scaffold;
  fill_list<int64_t>(model.blocks, levels, in_pairs ? 2 : 1, "blocks", "level");
  fill_list<int64_t>(model.decoder_blocks, levels - 1, in_pairs || kind == BlockKind::monai_residual ? 2 : 1,
                     "decoder_blocks", "level but the coarsest");
  if (kind == BlockKind::mednext) {
    fill_list<int64_t>(model.expansions, levels, 2, "expansions", "level");
  } else if (!model.expansions.empty()) {
    refuse("model.expansions belongs to MedNeXt. Leave it out, or set model.block to mednext.");
  }
  if (!is_unet(model) && kind != BlockKind::scaffold && model.downsample != Downsample::stride)
    refuse("Only the U-Nets can downsample by pooling. Leave model.downsample out, or change model.block.");
}

Json built_in_graph(const ModelConfig& model, int64_t channels) {
  switch (model.block) {
    case BlockKind::mednext: return mednext_graph(model);
    case BlockKind::segresnet: return segresnet_graph(model);
    case BlockKind::scaffold: return scaffold_graph(model);
    default: return unet_graph(model, channels);
  }
}

}  // namespace

bool is_unet(const ModelConfig& model) {
  return model.graph.empty() && model.block <= BlockKind::monai_residual;
}

void take_block_defaults(Config& config) {
  ModelConfig& model = config.model;
  if (is_unet(model) || !model.graph.empty()) return;
  const bool mednext = model.block == BlockKind::mednext;
  if (!config.is_given("model.norm") && model.norm == ModelConfig().norm)
    model.norm = mednext ? NormKind::instance : NormKind::group;
  if (!config.is_given("model.slope") && model.slope == ModelConfig().slope && !mednext) model.slope = 0;
  if (!config.is_given("model.downsample") && model.block == BlockKind::scaffold)
    model.downsample = Downsample::max_pool;
}

void complete(ModelConfig& model) {
  const size_t levels = model.widths.size();
  if (!model.graph.empty()) return require_nothing_beside_graph(model);
  if (levels == 0 || levels > 12) {
    refuse("model.widths has {} entries. Give 1 to 12, as in [32, 64, 128].", levels);
  }
  const bool default_strides = model.strides.empty();
  fill_list(model.strides, levels, {2, 2, 2}, "strides", "level");
  if (default_strides) model.strides[0] = {1, 1, 1};
  fill_list(model.kernels, levels, {3, 3, 3}, "kernels", "level");
  fill_blocks(model);

  if (product(model.strides[0]) != 1) {
    refuse("model.strides starts with {}. Make it [1, 1, 1], so that the output is as fine as the input.",
           to_string(model.strides[0]));
  }
  for (const Int3& kernel : model.kernels) {
    if (product(kernel) % 2 == 0) refuse("model.kernels has {}. Use odd sizes.", to_string(kernel));
  }
  for (const int64_t width : model.widths) {
    if (model.norm == NormKind::group && width % model.groups != 0) {
      refuse("model.groups is {}, which does not divide the width {}. Change one of them.", model.groups,
             width);
    }
  }
}

Network build_network(ModelConfig model, int64_t channels, int64_t outputs) {
  complete(model);
  if (!model.graph.empty()) return build_graph(model.graph, channels, outputs, model.freeze);
  return NetworkBuilder::build(built_in_graph(model, channels), channels, outputs, model.freeze);
}

}  // namespace shardseg::nn
