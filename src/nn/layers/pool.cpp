#include "kernels/kernel.h"
#include "nn/graph/network_builder.h"
#include "nn/layers/parts/resampling.h"
#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {
namespace {

using kernels::domain_of;
using kernels::PoolKind;

/// Windows that tile the input, which is the usual and the quick case.
class TilingPool : public Operation {
 public:
  TilingPool(const Int3& size, PoolKind kind)
      : Operation({.window = {size, size}, .saves_inputs = kind == PoolKind::max}), kind_(kind) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.forward([&](const Slab& slab) {
      const Tensor part = slab_of(output, slab, slab.work);
      pass.recorder.launch(kernels::Pool{domain_of(part), windows(loop.input(slab)), part.view()});
    });
    return output;
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.input_gradient([&](const Slab& slab) {
      const Tensor result = loop.gradient_space(slab);
      const Tensor part = slab_of(gradient, slab, slab.work);
      if (kind_ == PoolKind::max) loop.assemble(slab, result);
      pass.recorder.launch(kernels::PoolGradient{domain_of(part), windows(result), part.view()});
      return result;
    });
  }

 private:
  kernels::PoolWindows windows(const Tensor& fine) const {
    return {fine.view(), traits.window.stride, kind_};
  }

  PoolKind kind_;
};

class SlidingMaxPool : public Operation {
 public:
  explicit SlidingMaxPool(const Window& window) : Operation({.window = window, .saves_inputs = true}) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.forward(
        [&](const Slab& slab) { slide(pass, loop.input(slab), slab_of(output, slab, slab.work), false); });
    return output;
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    SlabLoop loop = SlabLoop::of_one_width(pass);
    Scratch scratch(pass.recorder);
    loop.input_gradient([&](const Slab& slab) {
      const Tensor winners = scratch.tensor(DType::fp32, slab.samples, slab.work, gradient.channels);
      slide(pass, loop.input(slab), winners, true);
      const Tensor result = loop.gradient_space(slab);
      pass.recorder.launch(kernels::SlidingMaxGradient{
          domain_of(result), winners.view(), slab_of(gradient, slab, slab.work).view(), result.view(),
          traits.window.reversed().taps(slab.work, result.box)});
      return result;
    });
  }

 private:
  void slide(LayerPass& pass, const Tensor& from, const Tensor& to, bool winners) const {
    pass.recorder.launch(kernels::SlidingMax{domain_of(to), from.view(), to.view(),
                                             traits.window.taps(from.box, to.box), winners});
  }
};

std::shared_ptr<const Operation> pool(const Window& window, const Extent& input, PoolKind kind) {
  if (window.padding == Padding{}) {
    if (window.kernel == window.stride) return std::make_shared<TilingPool>(window.stride, kind);
    const bool divides = per_axis([&](int a) { return input.extra[a] % window.stride[a]; }) == Int3{};
    if (product(window.kernel) == 1 && divides)
      return std::make_shared<TilingPool>(window.stride, PoolKind::first);
  }
  if (kind == PoolKind::max) return std::make_shared<SlidingMaxPool>(window);
  return resampling(window, [kernel = window.kernel](int axis, int64_t, int64_t, int64_t) {
    return 1 / static_cast<double>(kernel[axis]);
  });
}

template <PoolKind kKind>
void add_pool(Entry& entry, NetworkBuilder& net) {
  Window window{entry.triple("kernel", {2, 2, 2}, 1, 16)};
  window.stride = entry.triple("stride", window.kernel, 1, 16);
  window.padding = entry.padding(Padding{});
  for (int a = 0; a < 3; ++a) {
    if (std::max(window.padding.low[a], window.padding.high[a]) <= window.kernel[a] / 2) continue;
    entry.refuse("has more padding than half its kernel, {}. Give it less.", to_string(window.kernel));
  }
  const int input = net.input();
  net.append({input}, net[input].channels, pool(window, net[input], kKind));
}

}  // namespace

void add_pool_kinds(Kinds& kinds) {
  kinds["max_pool"] = add_pool<PoolKind::max>;
  kinds["avg_pool"] = add_pool<PoolKind::average>;
}

}  // namespace shardseg::nn
