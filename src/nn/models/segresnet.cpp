// SegResNet (Myronenko, BrainLes 2018) without its autoencoder branch, with the tensor names of MONAI's.

#include "nn/models/graph_writer.h"

namespace shardseg::nn {
namespace {

using Name = GraphWriter::Name;

class SegResNet {
 public:
  explicit SegResNet(const ModelConfig& model) : model_(model), graph_(model) {}

  Json write() {
    const int levels = static_cast<int>(model_.widths.size());
    std::vector<Name> skips;
    Name x = graph_.dropout("dropout", convolution("convInit", "image", 0, model_.kernels[0], kOne));
    for (int level = 0; level < levels; ++level) {
      const Name name = fmt::format("down_layers.{}", level);
      if (level > 0) x = convolution(name + ".0", x, level, model_.kernels[level], model_.strides[level]);
      for (int64_t b = 1; b <= model_.blocks[level]; ++b) x = block(fmt::format("{}.{}", name, b), x, level);
      skips.push_back(x);
    }
    for (int level = levels - 2, i = 0; level >= 0; --level, ++i) {
      const Name name = fmt::format("up_samples.{}", i);
      x = graph_.add(name + ".1", "upsample", {convolution(name + ".0", x, level, kOne, kOne)},
                     {{"factor", model_.strides[level + 1]}, {"mode", "trilinear"}});
      x = graph_.add(name, "add", {x, skips[level]});
      for (int64_t b = 0; b < model_.decoder_blocks[level]; ++b)
        x = block(fmt::format("up_layers.{}.{}", i, b), x, level);
      if (level > 0 && model_.deep_supervision) head(fmt::format("heads.{}", level), x);
    }
    head("conv_final", x);
    return graph_.finish();
  }

 private:
  Name convolution(const Name& name, const Name& x, int level, const Int3& kernel, const Int3& stride) {
    return graph_.add(
        name + ".conv", "conv", {x},
        {{"channels", model_.widths[level]}, {"kernel", kernel}, {"stride", stride}, {"bias", false}});
  }

  void head(const Name& name, const Name& x) {
    const Name activated = graph_.relu(name + ".1", graph_.norm(name + ".0", x));
    graph_.add_output(
        graph_.add(name + ".2.conv", "conv", {activated}, {{"channels", "outputs"}, {"kernel", 1}}));
  }

  /// Norm and ReLU come before each convolution.
  Name block(const Name& name, const Name& x, int level) {
    Name branch = x;
    for (const char* half : {"1", "2"}) {
      branch = graph_.relu(name + ".act" + half, graph_.norm(name + ".norm" + half, branch));
      branch = convolution(name + ".conv" + half, branch, level, model_.kernels[level], kOne);
    }
    return graph_.add(name, "add", {branch, x});
  }

  const ModelConfig& model_;
  GraphWriter graph_;
};

}  // namespace

Json segresnet_graph(const ModelConfig& model) { return SegResNet(model).write(); }

}  // namespace shardseg::nn
