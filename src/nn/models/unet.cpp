#include <fmt/core.h>

#include "nn/graph/network_builder.h"
#include "nn/models/model_config.h"

namespace shardseg::nn {
namespace {

constexpr Int3 kOne{1, 1, 1};

class UNetBuilder {
 public:
  UNetBuilder(const ModelConfig& model, int64_t channels)
      : model_(model), slope_(static_cast<float>(model.slope)), net_(channels, model.norm, model.groups) {}

  Network build(int64_t outputs) {
    const int levels = static_cast<int>(model_.widths.size());
    std::vector<int> skips;
    int x = 0;
    if (model_.block == BlockKind::residual) {
      x = recomputed(net_.block("encoder.stem", {x}, model_.widths[0], model_.kernels[0], kOne, slope_));
    }
    for (int level = 0; level < levels; ++level) skips.push_back(x = encoder(level, x));
    if (levels > 1 && model_.block == BlockKind::plain) recomputed(skips[0]);
    for (int level = levels - 2; level >= 0; --level) {
      const int up = net_.upsample(fmt::format("decoder.{}.up", level), x, model_.widths[level],
                                   model_.strides[level + 1]);
      net_[up].keep = Keep::never;  // It is as large as any other, and takes a fiftieth of the work.
      x = plain_blocks(fmt::format("decoder.{}", level), level, {up, skips[level]}, kOne,
                       model_.decoder_blocks[level]);
      if (level > 0 && model_.deep_supervision) net_.head(fmt::format("head.{}", level), x, outputs);
    }
    // The backward pass starts with the last block, and needs its input at once.
    if (Layer& before = net_[net_[x].inputs[0]]; before.keep == Keep::unless_recomputing)
      before.keep = Keep::always;
    net_.head("head.0", x, outputs);
    return net_.finish(model_.freeze);
  }

 private:
  int recomputed(int layer) {
    net_[layer].keep = Keep::unless_recomputing;
    return layer;
  }

  int encoder(int level, int x) {
    const std::string name = fmt::format("encoder.{}", level);
    Int3 stride = model_.strides[level];
    if (model_.downsample == Downsample::max_pool) {
      x = net_.pool(name + ".pool", x, kernels::PoolKind::max, stride);
      stride = kOne;
    }
    if (model_.block == BlockKind::plain) return plain_blocks(name, level, {x}, stride, model_.blocks[level]);
    for (int unit = 0; unit < model_.blocks[level]; ++unit) {
      x = residual_unit(fmt::format("{}.{}", name, unit), level, x, unit == 0 ? stride : kOne);
    }
    return x;
  }

  /// Every other block is recomputed, but not the last, so no recomputation has to reach far back.
  int plain_blocks(const std::string& name, int level, std::vector<int> inputs, const Int3& stride,
                   int64_t count) {
    for (int64_t b = 0; b < count; ++b) {
      inputs = {net_.block(fmt::format("{}.{}", name, b), inputs, model_.widths[level], model_.kernels[level],
                           b == 0 ? stride : kOne, slope_)};
      if ((count - b) % 2 == 0) recomputed(inputs[0]);
    }
    return inputs[0];
  }

  /// nnU-Net's shortcut averages, and projects only to change the width. MONAI's projects with a stride.
  int residual_unit(const std::string& name, int level, int x, const Int3& stride) {
    const int64_t width = model_.widths[level];
    const bool monai = model_.block == BlockKind::monai_residual;
    const int first = recomputed(net_.block(name + ".0", {x}, width, model_.kernels[level], stride, slope_));
    const int second = recomputed(net_.block(name + ".1", {first}, width, model_.kernels[level], kOne, 1));
    int shortcut =
        net_.pool(name + ".pool", x, monai ? kernels::PoolKind::first : kernels::PoolKind::average, stride);
    if (net_[x].channels != width || (monai && stride != kOne)) {
      shortcut = recomputed(net_.block(name + ".skip", {shortcut}, width, kOne, kOne, 1));
    }
    return net_.add(name, second, shortcut, slope_);
  }

  const ModelConfig& model_;
  float slope_;
  NetworkBuilder net_;
};

}  // namespace

Network build_network(ModelConfig model, int64_t channels, int64_t outputs) {
  complete(model);
  return UNetBuilder(model, channels).build(outputs);
}

}  // namespace shardseg::nn
