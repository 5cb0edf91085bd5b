#include "nn/graph/pass.h"

#include <deque>

#include "kernels/kernel.h"
#include "nn/layers/norm_layer.h"

namespace shardseg::nn {

Pass::Pass(const PassContext& context, exec::OwnedTensor image)
    : context_(context), states_(context.network.layers.size()), readers_(states_.size()) {
  states_[0].feature.raw = std::move(image);
}

bool Pass::is_droppable(int index) const {
  return layer(index).keep == Keep::never ||
         (context_.recompute && layer(index).keep == Keep::unless_recomputing);
}

bool Pass::reads_inputs_backward(int index) const {
  const Layer& of = layer(index);
  return of.learns || (of.needs_gradient && of.kind == LayerKind::pool && of.pool == kernels::PoolKind::max);
}

bool Pass::is_needed_backward(int index, int position) const {
  if (!context_.training() || index > position) return false;
  if (layer(index).needs_gradient && backward_reads_output(layer(index))) return true;
  return std::any_of(readers_[index].begin(), readers_[index].end(), [&](int reader) {
    const bool may_be_redone = is_droppable(reader) && is_needed_backward(reader, position);
    return reader <= position && (reads_inputs_backward(reader) || may_be_redone);
  });
}

std::vector<LayerInput> Pass::inputs_of(int index) const {
  std::vector<LayerInput> inputs;
  for (const int input : layer(index).inputs) {
    inputs.push_back({&states_[input].feature, &states_[index].ghosts[inputs.size()]});
  }
  return inputs;
}

void Pass::compute_slabs(int index, const Tensor& output) {
  LayerState& state = states_[index];
  std::vector<exec::HaloExchange> exchanges;
  if (state.ghosts.empty()) {
    const dist::ExchangePlan plan =
        LayerGeometry(context_.network, layer(index), context_.patch).exchange(context_.recorder.grid());
    for (const int input : layer(index).inputs)
      exchanges.emplace_back(context_.recorder, plan, states_[input].feature.raw);
    state.ghosts.resize(exchanges.size());
  }
  SlabLayer work(context_, layer(index), ConvDirection::forward);
  for (const Slab& slab : work.slabs()) {
    if (!slab.needs_ghosts) work.forward(slab, inputs_of(index), output);
  }
  for (size_t i = 0; i < exchanges.size(); ++i) state.ghosts[i] = exchanges[i].finish();
  for (const Slab& slab : work.slabs()) {
    if (slab.needs_ghosts) work.forward(slab, inputs_of(index), output);
  }
}

void Pass::compute(int index) {
  const Layer& of = layer(index);
  exec::OwnedTensor& output = states_[index].feature.raw;
  output = context_.recorder.tensor(context_.type, context_.samples, context_.owned(of),
                                    pad_channels(of.channels));
  if (of.kind != LayerKind::add) return compute_slabs(index, output);
  for (const int input : of.inputs) {
    const Feature& term = states_[input].feature;
    context_.recorder.launch(kernels::Transfer{kernels::domain_of(term.raw), term.raw.view(), output.view(),
                                               term.activation, input != of.inputs[0]});
  }
}

std::vector<Feature> Pass::forward(const std::vector<int>& outputs) {
  outputs_ = outputs;
  const int count = static_cast<int>(states_.size());
  const auto is_output = [&](int index) { return std::count(outputs.begin(), outputs.end(), index) > 0; };
  for (int index = count - 1; index > 0; --index) {
    if (readers_[index].empty() && !is_output(index)) continue;
    for (const int input : layer(index).inputs) readers_[input].insert(readers_[input].begin(), index);
  }
  for (int index = 1; index < count; ++index) {
    if (readers_[index].empty() && !is_output(index)) continue;
    context_.recorder.scope(layer(index).name);
    compute(index);
    if (!context_.training()) states_[index].ghosts.clear();
    for (const int input : layer(index).inputs) {
      const bool kept = is_needed_backward(input, count) && !is_droppable(input);
      if (readers_[input].back() == index && !kept && !is_output(input)) states_[input].feature.raw = {};
    }
    record_norm(context_, layer(index), states_[index].feature);
    if (on_feature) on_feature(index, states_[index].feature);
  }
  std::vector<Feature> features;
  for (const int index : outputs) {
    features.push_back(states_[index].feature);
    if (!is_needed_backward(index, count)) states_[index].feature.raw = {};
  }
  return features;
}

/// The activation's table was kept, so the statistics are the same, and the running ones move once.
void Pass::restore(int index) {
  if (states_[index].feature.raw.memory || index == 0) return;
  for (const int input : layer(index).inputs) restore(input);
  compute(index);
}

void Pass::drop_all_but(const std::vector<int>& kept) {
  for (int index = 1; index < static_cast<int>(states_.size()); ++index) {
    if (is_droppable(index) && std::count(kept.begin(), kept.end(), index) == 0)
      states_[index].feature.raw = {};
  }
}

/// One plane of one sample is enough for a share.
void Pass::count_underflow(int index) {
  const Tensor& gradient = states_[index].gradient;
  if (gradient.box.empty()) return;
  const int64_t middle = (gradient.box.low[0] + gradient.box.high[0]) / 2;
  const Tensor plane = slab_of(gradient, {}, gradient.box.planes(middle, middle + 1));
  const auto zeros = context_.recorder.floats(plane.channels);
  context_.recorder.launch(kernels::CountZeros{kernels::domain_of(plane), plane.view(), zeros.get()});
  context_.recorder.launch(kernels::TallyZeros{
      {}, zeros.get(), layer(index).channels, plane.box.voxels(), context_.underflow_tally});
}

void Pass::weight_gradient(int index) {
  SlabLayer work(context_, layer(index), ConvDirection::weight_gradient);
  for (const Slab& slab : work.slabs()) work.weight_gradient(slab, inputs_of(index), states_[index].gradient);
}

void Pass::data_gradient(int index) {
  const Layer& of = layer(index);
  exec::Recorder& recorder = context_.recorder;
  const LayerGeometry geometry(context_.network, of, context_.patch);
  const Tensor& gradient = states_[index].gradient;
  std::deque<GradientSink> active;
  std::vector<GradientSink*> sinks;
  for (const int input : of.inputs) {
    sinks.push_back(nullptr);
    if (!layer(input).needs_gradient) continue;
    exec::OwnedTensor& target = states_[input].gradient;
    const bool fresh = !target.memory;
    if (fresh) {
      target = recorder.tensor(context_.type, context_.samples, context_.owned(layer(input)),
                               pad_channels(layer(input).channels));
    }
    if (of.kind == LayerKind::add) {
      exec::copy_overlap(recorder, gradient, target, !fresh);
    } else {
      sinks.back() =
          &active.emplace_back(recorder, target, fresh, geometry.input_box(geometry.work_box(gradient.box)),
                               geometry.exchange(recorder.grid()));
    }
  }
  if (active.empty()) return;
  SlabLayer work(context_, of, ConvDirection::data_gradient);
  for (const Slab& slab : work.slabs()) {
    if (slab.needs_ghosts) work.data_gradient(slab, inputs_of(index), gradient, sinks);
  }
  for (GradientSink& sink : active) sink.send();
  for (const Slab& slab : work.slabs()) {
    if (!slab.needs_ghosts) work.data_gradient(slab, inputs_of(index), gradient, sinks);
  }
  for (GradientSink& sink : active) sink.finish();
}

void Pass::backward(std::vector<exec::OwnedTensor> output_gradients,
                    const std::function<void(int64_t)>& on_final) {
  for (size_t i = 0; i < outputs_.size(); ++i) states_[outputs_[i]].gradient = std::move(output_gradients[i]);
  for (int index = static_cast<int>(states_.size()) - 1; index > 0; --index) {
    const Layer& of = layer(index);
    LayerState& state = states_[index];
    const auto release_inputs = [&] {
      for (const int input : of.inputs) {
        if (!is_needed_backward(input, index - 1)) states_[input].feature.raw = {};
      }
      drop_all_but({index - 1});
    };
    if (of.needs_gradient) {
      context_.recorder.scope(of.name + " backward");
      if (backward_reads_output(of)) restore(index);
      record_norm_backward(context_, of, state.feature, state.gradient);
      state.feature = {};
      // Elsewhere, zeros come from ignored voxels and closed ReLUs too.
      const bool zeros_are_underflow = of.learns && (of.has_norm() || (of.slope > 0 && of.slope < 1));
      if (context_.underflow_tally != nullptr && zeros_are_underflow) count_underflow(index);
      // The skip connection first, while there is room for what it is computed from.
      for (auto input = of.inputs.rbegin(); reads_inputs_backward(index) && input != of.inputs.rend();
           ++input) {
        restore(*input);
        drop_all_but(of.inputs);
      }
      if (of.learns) {
        weight_gradient(index);
        on_final(context_.network.parameters[of.weight].offset);
        release_inputs();  // Before the inputs' gradients take their place.
      }
      data_gradient(index);
    }
    release_inputs();
    state = {};
  }
}

}  // namespace shardseg::nn
