// MedNeXt (Roy et al., MICCAI 2023), with the tensor names of MONAI's.

#include "nn/models/graph_writer.h"

namespace shardseg::nn {
namespace {

using Name = GraphWriter::Name;

class MedNeXt {
 public:
  explicit MedNeXt(const ModelConfig& model) : model_(model), graph_(model) {}

  Json write() {
    const int coarsest = static_cast<int>(model_.widths.size()) - 1;
    std::vector<Name> skips;
    Name x = pointwise("stem", "image", model_.widths[0]);
    for (int level = 0; level < coarsest; ++level) {
      skips.push_back(x = stage(fmt::format("enc_stages.{}", level), x, level, model_.blocks[level]));
      x = resample(fmt::format("down_blocks.{}", level), x, level, level + 1);
    }
    x = graph_.dropout("dropout", stage("bottleneck", x, coarsest, model_.blocks[coarsest]));
    for (int level = coarsest - 1, i = 0; level >= 0; --level, ++i) {
      if (model_.deep_supervision) head(fmt::format("out_blocks.{}", i), x);
      const Name name = fmt::format("up_blocks.{}", i);
      x = graph_.add(name + ".skip", "add", {resample(name, x, level + 1, level), skips[level]});
      x = stage(fmt::format("dec_stages.{}", i), x, level, model_.decoder_blocks[level]);
    }
    head("out_0", x);
    return graph_.finish();
  }

 private:
  Name pointwise(const Name& name, const Name& x, int64_t channels, const char* keep = "always") {
    return graph_.add(name, "conv", {x}, {{"channels", channels}, {"kernel", 1}, {"keep", keep}});
  }

  void head(const Name& name, const Name& x) {
    graph_.add_output(graph_.add(name + ".conv_out", "conv_transpose", {x},
                                 {{"channels", "outputs"}, {"kernel", 1}, {"stride", 1}}));
  }

  /// Depthwise convolution, norm, expansion, GELU and compression, from the level `from` to the level `to`.
  Name branch(const Name& name, Name x, int from, int to, const Int3& stride) {
    const int finer = std::min(from, to);
    const int64_t width = model_.widths[from];
    const Int3& kernel = model_.kernels[finer];
    x = graph_.add(name + ".conv1", to < from ? "conv_transpose" : "conv", {x},
                   {{"channels", width},
                    {"groups", width},
                    {"kernel", kernel},
                    {"stride", stride},
                    {"padding", per_axis([&](int a) { return kernel[a] / 2; })},
                    {"keep", "always"}});
    // The expansion is the largest tensor, and costs one product to compute again.
    x = pointwise(name + ".conv2", graph_.norm(name + ".norm", x), width * model_.expansions[finer],
                  "unless_recomputing");
    return pointwise(name + ".conv3", graph_.add(name + ".act", "gelu", {x}), model_.widths[to]);
  }

  Name stage(const Name& name, Name x, int level, int64_t blocks) {
    for (int64_t b = 0; b < blocks; ++b) {
      const Name block = fmt::format("{}.{}", name, b);
      x = graph_.add(block, "add", {branch(block, x, level, level, kOne), x});
    }
    return x;
  }

  Name resample(const Name& name, const Name& x, int from, int to) {
    const bool up = to < from;
    const Int3& stride = model_.strides[std::max(from, to)];
    const Name main = branch(name, x, from, to, stride);
    const Name shortcut =
        graph_.add(name + ".res_conv", up ? "conv_transpose" : "conv", {x},
                   {{"channels", model_.widths[to]}, {"kernel", 1}, {"stride", stride}, {"keep", "always"}});
    Name sum = graph_.add(name, "add", {main, shortcut});
    if (!up || stride == kOne) return sum;
    // Its transposed convolutions end on their last input voxel, which leaves them stride - 1 voxels short.
    Json padding = Json::array();
    for (const int64_t step : stride) padding.push_back(std::array{step / 2, (step - 1) / 2});
    return graph_.add(name + ".pad", "pad", {sum}, {{"padding", padding}});
  }

  const ModelConfig& model_;
  GraphWriter graph_;
};

}  // namespace

Json mednext_graph(const ModelConfig& model) { return MedNeXt(model).write(); }

}  // namespace shardseg::nn
