#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {
namespace {

/// Clears what `tensor` has outside `inner`.
Transfers zeros_around(exec::Recorder& recorder, const Tensor& tensor, const Box& inner) {
  if (inner.contains(tensor.box)) return {};
  const View zeros{const_cast<float*>(recorder.constant(std::vector<float>(tensor.channels))), tensor.type};
  Transfers list;
  const auto clear = [&](const Box& box) {
    list.push_back({{tensor.samples, box.size(), tensor.channels}, zeros, tensor.view(box.low)});
  };
  Box rest = tensor.box;
  for (int a = 0; a < 3; ++a) {
    Box below = rest;
    Box above = rest;
    below.high[a] = rest.low[a] = std::clamp(inner.low[a], below.low[a], above.high[a]);
    above.low[a] = rest.high[a] = std::clamp(inner.high[a], rest.low[a], above.high[a]);
    clear(below);
    clear(above);
  }
  return list;
}

}  // namespace

SlabLoop::SlabLoop(LayerPass& pass, int64_t values_per_voxel, Edges edges)
    : pass_(pass),
      geometry_(pass.geometry()),
      edges_(edges),
      channels_(pass.first_channel(pass.input_count())),
      scratch_(pass.recorder) {
  const PassContext& context = pass.context;
  const auto budget = static_cast<int64_t>(pass.recorder.convolutions().slab_bytes());
  slabs_ = cut_slabs(geometry_, geometry_.work_box(context.owned(pass.layer)), context.owned(pass.source()),
                     context.samples, budget / (values_per_voxel * size_of(context.type)));
}

void SlabLoop::forward(const std::function<void(const Slab&)>& compute) {
  pass_.send_halo();
  for (const Slab& slab : slabs_) {
    if (!slab.needs_ghosts) compute(slab);
  }
  pass_.await_halo();
  if (pass_.form().keeps_input) {
    Transfers list;
    for (size_t i = 0; i < pass_.input_count(); ++i)
      pass_.input(i).gather_ghosts(list, pass_.ghosts()[i], pass_.kept_input(), 0, pass_.first_channel(i));
    pass_.recorder.launch_together(std::move(list));
    pass_.ghosts().clear();
  }
  for (const Slab& slab : slabs_) {
    if (slab.needs_ghosts) compute(slab);
  }
}

bool SlabLoop::lends_gradient() const {
  const PassContext& context = pass_.context;
  const Box owned = context.owned(pass_.source());
  return geometry_.traits.assembles && !owned.empty() && pass_.reach().contains(owned) &&
         !pass_.recorder.convolutions().planner().habits(context.type).copies_operands;
}

void SlabLoop::lend_gradient(const std::function<Tensor(const Slab&)>& compute, GradientReturn& home) {
  const PassContext& context = pass_.context;
  const Slab slab{0, context.samples, geometry_.work_box(context.owned(pass_.layer)), pass_.reach()};
  lent_ = pass_.recorder.tensor(pass_.context.type, slab.samples, slab.input, channels_);
  compute(slab);
  for (size_t i = 0; i < pass_.input_count(); ++i) {
    const Layer& source = pass_.source(i);
    if (!source.needs_gradient) continue;
    const Slice slice{lent_, pass_.context.owned(source), pass_.first_channel(i),
                      pad_channels(source.channels)};
    pass_.gradient_of(i).slices.push_back(slice);
    home.add(slice);
  }
  home.start();
}

void SlabLoop::input_gradient(const std::function<Tensor(const Slab&)>& compute) {
  const dist::ExchangePlan plan = geometry_.exchange(pass_.recorder.grid());
  GradientReturn& home = pass_.returning.emplace(pass_.recorder, plan);
  if (lends_gradient()) return lend_gradient(compute, home);
  sinks_.resize(pass_.input_count());
  for (size_t i = 0; i < sinks_.size(); ++i) {
    if (!pass_.source(i).needs_gradient) continue;
    const LayerPass::Target target = pass_.gradient_target(i);
    sinks_[i].emplace(pass_.recorder, target.gradient, target.fresh, pass_.reach(), plan);
  }
  const auto take_back = [&](const Slab& slab) {
    if (slab.input.empty()) return;
    written_in_place_ = false;
    const Tensor gradient = compute(slab);
    for (size_t i = 0; i < sinks_.size() && !written_in_place_; ++i) {
      if (sinks_[i]) sinks_[i]->scatter(gradient, slab.first_sample, pass_.first_channel(i));
    }
  };

  for (const Slab& slab : slabs_) {
    if (slab.needs_ghosts) take_back(slab);
  }
  for (std::optional<GradientSink>& sink : sinks_) {
    if (sink) sink->hand_ghosts_to(home);
  }
  home.start();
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
  Transfers list = zeros_around(pass_.recorder, to, slab.input);
  for (size_t i = 0; i < pass_.input_count(); ++i) {
    const Feature& input = pass_.input(i);
    input.gather(list, to, slab.first_sample, pass_.first_channel(i));
    if (slab.needs_ghosts)
      input.gather_ghosts(list, pass_.ghosts()[i], to, slab.first_sample, pass_.first_channel(i));
  }
  pass_.recorder.launch_together(std::move(list));
}

Tensor SlabLoop::input(const Slab& slab) {
  if (pass_.form().keeps_input) return slab_of(pass_.kept_input(), slab, slab.input);
  const Feature& first = pass_.input();
  const Box box = input_box(slab);
  if (pass_.input_count() == 1 && first.is_plain() && !box.empty() && is_packed_in(first.raw, slab, box))
    return slab_of(first.raw, slab, box);
  const Tensor assembled = input_scratch(slab);
  assemble(slab, assembled);
  return assembled;
}

Tensor SlabLoop::gradient_space(const Slab& slab) {
  if (lent_.memory) return lent_;
  void* place = sinks_.size() == 1 && input_box(slab) == slab.input ? sinks_[0]->claim(slab) : nullptr;
  written_in_place_ = place != nullptr;
  return written_in_place_ ? Tensor{place, pass_.context.type, slab.samples, slab.input, channels_}
                           : input_scratch(slab);
}

}  // namespace shardseg::nn
