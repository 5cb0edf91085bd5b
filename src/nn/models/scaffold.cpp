// The U-Net of LLNL's ScaFFold benchmark, with its tensor names and PyTorch's initial variance.

#include "nn/models/graph_writer.h"

namespace shardseg::nn {
namespace {

class ScaffoldUNet {
 public:
  using Name = GraphWriter::Name;

  explicit ScaffoldUNet(const ModelConfig& model) : model_(model), graph_(model) {}

  Json write() {
    const int levels = static_cast<int>(model_.widths.size());
    std::vector<Name> skips{blocks("down_list.0", "image", 0, kOne, model_.blocks[0])};
    for (int level = 1; level < levels; ++level) skips.push_back(down(level, skips.back()));
    Name x = graph_.dropout("dropout", skips.back());
    for (int level = levels - 2; level >= 0; --level) {
      const Name name = fmt::format("up_list.{}", levels - 2 - level);
      const Int3& stride = model_.strides[level + 1];
      x = graph_.add(name + ".up", "conv_transpose", {x},
                     {{"channels", model_.widths[level]}, {"kernel", stride}, {"stride", stride}});
      x = graph_.add(name + ".concat", "concat", {skips[level], x});
      x = blocks(name + ".conv", x, level, kOne, model_.decoder_blocks[level]);
      if (level > 0 && model_.deep_supervision) head(fmt::format("heads.{}", level), x);
    }
    head(fmt::format("up_list.{}.conv", levels - 1), x);
    return graph_.finish();
  }

 private:
  Name down(int level, Name x) {
    const Name name = fmt::format("down_list.{}.maxpool_conv", level);
    const Int3& stride = model_.strides[level];
    const bool pools = model_.downsample == Downsample::max_pool;
    if (pools) x = graph_.add(name + ".0", "max_pool", {x}, {{"kernel", stride}});
    return blocks(name + ".1", x, level, pools ? kOne : stride, model_.blocks[level]);
  }

  Name blocks(const Name& name, Name x, int level, const Int3& stride, int64_t count) {
    for (int64_t b = 0; b < count; ++b) {
      const auto part = [&](int64_t offset) {
        return fmt::format("{}.double_conv.{}", name, 3 * b + offset);
      };
      x = graph_.add(part(0), "conv", {x},
                     {{"channels", model_.widths[level]},
                      {"kernel", model_.kernels[level]},
                      {"stride", b == 0 ? stride : kOne},
                      {"bias", model_.norm == NormKind::none}});
      x = graph_.relu(part(2), graph_.norm(part(1), x));
    }
    return x;
  }

  void head(const Name& name, const Name& x) {
    graph_.add_output(graph_.add(name, "conv", {x}, {{"channels", "outputs"}, {"kernel", 1}}));
  }

  const ModelConfig& model_;
  GraphWriter graph_;
};

}  // namespace

Json scaffold_graph(const ModelConfig& model) { return ScaffoldUNet(model).write(); }

}  // namespace shardseg::nn
