#include "nn/graph/network_builder.h"
#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {
namespace {

/// Padding and cropping move a box, so voxels may change their owner.
class Shift : public Operation {
 public:
  explicit Shift(const Padding& padding) : Operation({.window = {.padding = padding}, .cheap = true}) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.forward([&](const Slab& slab) { loop.assemble(slab, as_input(output, slab)); });
    return output;
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    SlabLoop::of_one_width(pass).input_gradient([&](const Slab& slab) { return as_input(gradient, slab); });
  }

 private:
  /// The slab's part of `output`, in the input's coordinates.
  Tensor as_input(const Tensor& output, const Slab& slab) const {
    Tensor part = slab_of(output, slab, slab.work);
    part.box = traits.window.source(slab.work);
    return part;
  }
};

template <int kSign>
void add_shift(Entry& entry, NetworkBuilder& net) {
  const Padding given = entry.padding(std::nullopt);
  const auto with_sign = [](const Int3& side) { return per_axis([&](int a) { return kSign * side[a]; }); };
  const int input = net.input();
  net.append({input}, net[input].channels,
             std::make_shared<Shift>(Padding{with_sign(given.low), with_sign(given.high)}));
}

}  // namespace

void add_pad_kinds(Kinds& kinds) {
  kinds["pad"] = add_shift<1>;
  kinds["crop"] = add_shift<-1>;
}

}  // namespace shardseg::nn
