// nnU-Net's plain and residual U-Nets, and MONAI's residual one.

#include "nn/models/graph_writer.h"

namespace shardseg::nn {
namespace {

using Name = GraphWriter::Name;

class UNet {
 public:
  UNet(const ModelConfig& model, int64_t channels)
      : model_(model), image_channels_(channels), graph_(model) {}

  Json write() {
    const int levels = static_cast<int>(model_.widths.size());
    std::vector<Name> skips;
    Name x = "image";
    if (model_.block == BlockKind::residual) x = activated_block("encoder.stem", x, 0, kOne, true);
    for (int level = 0; level < levels; ++level) skips.push_back(x = encoder(level, x));
    x = graph_.dropout("dropout", x);

    for (int level = levels - 2; level >= 0; --level) {
      const Name name = fmt::format("decoder.{}", level);
      const Int3& stride = model_.strides[level + 1];
      const Name up = graph_.add(
          name + ".up", "conv_transpose", {x},
          {{"channels", model_.widths[level]}, {"kernel", stride}, {"stride", stride}, {"init", "he"}});
      x = plain_blocks(name, graph_.add(name + ".concat", "concat", {up, skips[level]}), level, kOne,
                       model_.decoder_blocks[level]);
      if (level > 0 && model_.deep_supervision) head(level, x);
    }
    if (levels > 1 && model_.block == BlockKind::plain)
      graph_.keep(fmt::format("encoder.0.{}.conv", model_.blocks[0] - 1), "unless_recomputing");
    // The backward pass starts with the last block, and needs its input at once.
    if (!before_last_.empty()) graph_.keep(before_last_, "always");
    head(0, x);
    return graph_.finish();
  }

 private:
  void head(int level, const Name& x) {
    graph_.add_output(graph_.add(fmt::format("head.{}", level), "conv", {x},
                                 {{"channels", "outputs"}, {"kernel", 1}, {"init", "he"}}));
  }

  /// Convolution and norm, or a bias where there is no norm.
  Name block(const Name& name, const Name& x, int level, const Int3& kernel, const Int3& stride,
             bool recomputed) {
    const Name convolution = graph_.add(name + ".conv", "conv", {x},
                                        {{"channels", model_.widths[level]},
                                         {"kernel", kernel},
                                         {"stride", stride},
                                         {"bias", model_.norm == NormKind::none},
                                         {"init", "he"},
                                         {"keep", recomputed ? "unless_recomputing" : "always"}});
    return graph_.norm(name + ".norm", convolution);
  }

  Name activated_block(const Name& name, const Name& x, int level, const Int3& stride, bool recomputed) {
    return graph_.relu(name + ".act", block(name, x, level, model_.kernels[level], stride, recomputed));
  }

  Name pool(const Name& name, const Name& x, const char* kind, const Int3& kernel, const Int3& stride) {
    return stride == kOne ? x
                          : graph_.add(name + ".pool", kind, {x}, {{"kernel", kernel}, {"stride", stride}});
  }

  Name encoder(int level, Name x) {
    const Name name = fmt::format("encoder.{}", level);
    Int3 stride = model_.strides[level];
    if (model_.downsample == Downsample::max_pool) {
      x = pool(name, x, "max_pool", stride, stride);
      stride = kOne;
    }
    if (model_.block == BlockKind::plain) return plain_blocks(name, x, level, stride, model_.blocks[level]);
    for (int unit = 0; unit < model_.blocks[level]; ++unit) {
      const bool widens = unit == 0 && (level > 0 ? model_.widths[level - 1] != model_.widths[level]
                                                  : x == "image" && image_channels_ != model_.widths[0]);
      x = residual_unit(fmt::format("{}.{}", name, unit), x, level, unit == 0 ? stride : kOne, widens);
    }
    return x;
  }

  /// Every other block is recomputed, but not the last, so no recomputation has to reach far back.
  Name plain_blocks(const Name& name, Name x, int level, const Int3& stride, int64_t count) {
    for (int64_t b = 0; b < count; ++b)
      x = activated_block(fmt::format("{}.{}", name, b), x, level, b == 0 ? stride : kOne,
                          (count - b) % 2 == 0);
    before_last_ = count > 1 ? fmt::format("{}.{}.conv", name, count - 2) : "";
    return x;
  }

  /// nnU-Net's shortcut averages, and projects only to change the width. MONAI's projects with a stride.
  Name residual_unit(const Name& name, const Name& x, int level, const Int3& stride, bool widens) {
    const bool monai = model_.block == BlockKind::monai_residual;
    const Name first = activated_block(name + ".0", x, level, stride, true);
    const Name second = block(name + ".1", first, level, model_.kernels[level], kOne, true);
    Name shortcut = pool(name, x, "avg_pool", monai ? kOne : stride, stride);
    if (widens || (monai && stride != kOne))
      shortcut = block(name + ".skip", shortcut, level, kOne, kOne, true);
    before_last_ = name + ".1.conv";
    return graph_.relu(name + ".act", graph_.add(name, "add", {second, shortcut}));
  }

  const ModelConfig& model_;
  int64_t image_channels_;
  GraphWriter graph_;
  Name before_last_;
};

}  // namespace

Json unet_graph(const ModelConfig& model, int64_t channels) { return UNet(model, channels).write(); }

}  // namespace shardseg::nn
