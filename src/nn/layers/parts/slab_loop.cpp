#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {

SlabLoop::SlabLoop(LayerPass& pass, int64_t values_per_voxel, Edges edges)
    : pass_(pass),
      geometry_(pass.context.network, pass.layer, pass.context.patch),
      edges_(edges),
      scratch_(pass.recorder) {
  const PassContext& context = pass.context;
  for (size_t i = 0; i < pass.input_count(); ++i) channels_ += pad_channels(pass.source(i).channels);
  const auto budget = static_cast<int64_t>(pass.recorder.convolutions().slab_bytes());
  slabs_ = cut_slabs(geometry_, geometry_.work_box(context.owned(pass.layer)), context.owned(pass.source()),
                     context.samples, budget / (values_per_voxel * size_of(context.type)));
}

void SlabLoop::forward(const std::function<void(const Slab&)>& compute) {
  std::vector<exec::HaloExchange> exchanges;
  if (pass_.ghosts().empty()) {
    const dist::ExchangePlan plan = geometry_.exchange(pass_.recorder.grid());
    for (size_t i = 0; i < pass_.input_count(); ++i)
      exchanges.emplace_back(pass_.recorder, plan, pass_.input(i).raw);
    pass_.ghosts().resize(exchanges.size());
  }
  for (const Slab& slab : slabs_) {
    if (!slab.needs_ghosts) compute(slab);
  }
  for (size_t i = 0; i < exchanges.size(); ++i) pass_.ghosts()[i] = exchanges[i].finish();
  for (const Slab& slab : slabs_) {
    if (slab.needs_ghosts) compute(slab);
  }
}

void SlabLoop::input_gradient(const std::function<Tensor(const Slab&)>& compute) {
  const Box reach = geometry_.input_box(geometry_.work_box(pass_.context.owned(pass_.layer)));
  const dist::ExchangePlan plan = geometry_.exchange(pass_.recorder.grid());
  sinks_.resize(pass_.input_count());
  for (size_t i = 0; i < sinks_.size(); ++i) {
    if (!pass_.source(i).needs_gradient) continue;
    const LayerPass::Target target = pass_.gradient_target(i);
    sinks_[i].emplace(pass_.recorder, target.gradient, target.fresh, reach, plan);
  }
  const auto take_back = [&](const Slab& slab) {
    if (slab.input.empty()) return;
    written_in_place_ = false;
    const Tensor gradient = compute(slab);
    int64_t channel = 0;
    for (size_t i = 0; i < sinks_.size() && !written_in_place_; ++i) {
      if (sinks_[i]) sinks_[i]->scatter(gradient, slab.first_sample, channel);
      channel += pad_channels(pass_.source(i).channels);
    }
  };

  for (const Slab& slab : slabs_) {
    if (slab.needs_ghosts) take_back(slab);
  }
  for (std::optional<GradientSink>& sink : sinks_) {
    if (sink) sink->send();
  }
  for (const Slab& slab : slabs_) {
    if (!slab.needs_ghosts) take_back(slab);
  }
  for (std::optional<GradientSink>& sink : sinks_) {
    if (sink) sink->finish();
  }
}

Tensor SlabLoop::input_scratch(const Slab& slab) {
  return scratch_.tensor(pass_.context.type, slab.samples, input_box(slab), channels_);
}

void SlabLoop::assemble(const Slab& slab, const Tensor& to) const {
  if (!slab.input.contains(to.box)) pass_.recorder.zero(to);
  int64_t channel = 0;
  for (size_t i = 0; i < pass_.input_count(); ++i) {
    gather(pass_.recorder, pass_.input(i), pass_.ghosts()[i], to, slab.first_sample, channel);
    channel += pass_.input(i).raw.channels;
  }
}

Tensor SlabLoop::input(const Slab& slab) {
  const Feature& first = pass_.input();
  const Box box = input_box(slab);
  if (pass_.input_count() == 1 && first.is_plain() && !box.empty() && is_packed_in(first.raw, slab, box))
    return slab_of(first.raw, slab, box);
  const Tensor assembled = input_scratch(slab);
  assemble(slab, assembled);
  return assembled;
}

Tensor SlabLoop::gradient_space(const Slab& slab) {
  void* place = sinks_.size() == 1 && input_box(slab) == slab.input ? sinks_[0]->claim(slab) : nullptr;
  written_in_place_ = place != nullptr;
  return written_in_place_ ? Tensor{place, pass_.context.type, slab.samples, slab.input, channels_}
                           : input_scratch(slab);
}

}  // namespace shardseg::nn
