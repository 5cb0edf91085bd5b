#include "nn/graph/pass.h"

#include <set>

#include "nn/graph/epilogue.h"

namespace shardseg::nn {
namespace {

/// Such a halo takes about as long as a call of its own would.
constexpr int64_t kMostRidingBytes = 768 << 10;

/// The most that any shard receives for a layer.
int64_t halo_bytes(const LayerPass& pass) {
  const dist::ProcessGrid& grid = pass.recorder.grid();
  const LayerGeometry geometry = pass.geometry();
  int64_t voxels = 0;
  for (int shard = 0; shard < grid.shard_count(); ++shard) {
    const Box read = geometry.input_box(geometry.work_box(geometry.output.box(grid, shard, geometry.patch)));
    voxels = std::max(
        voxels, read.voxels() - read.intersect(geometry.input.box(grid, shard, geometry.patch)).voxels());
  }
  return voxels * pass.context.samples * pass.first_channel(pass.input_count()) * size_of(pass.context.type);
}

/// Joins two transfers that read the same into one.
void add_destination(Transfers& list, const kernels::Transfer& next) {
  const auto same = std::ranges::find_if(list, [&](const kernels::Transfer& other) {
    return other.also.data == nullptr && other.from.data == next.from.data &&
           other.domain.size == next.domain.size;
  });
  if (same == list.end()) return list.push_back(next);
  same->also = next.to;
}

}  // namespace

Pass::Pass(const PassContext& context, exec::OwnedTensor image)
    : context_(context), states_(context.network.layers.size()) {
  context.network.check_patch(context.patch);
  states_[0].feature.raw = std::move(image);
}

void Pass::compute(int index) {
  LayerPass pass(context_, states_, index);
  states_[index].feature.raw = layer(index).operation->forward(pass);
  if (pass.form().folded)
    states_[index].feature.folding = {layer(index).operation->traits.window.stride,
                                      context_.owned(layer(index))};
}

const Parameter* Pass::learned_bulk(int index) const {
  if (!layer(index).operation_learns) return nullptr;
  const Parameter& weight = context_.network.parameters[layer(index).operation->traits.weight];
  return weight.is_bulk() ? &weight : nullptr;
}

exec::HaloExchange* Pass::send_ahead(int index) {
  const int next = index + 1;
  if (context_.recorder.grid().shard_count() == 1 || next == std::ssize(states_) || !liveness_->runs(next) ||
      layer(next).operation->traits.window == Window{})
    return nullptr;
  const LayerPass pass(context_, states_, next);
  const int64_t bytes = sends_statistics_directly(context_, layer(index)) ? halo_bytes(pass) : 0;
  if (bytes > 0 && bytes <= kMostRidingBytes) return &pass.pack_halo();
  pass.send_halo();
  return nullptr;
}

void Pass::deliver(int index) {
  const Feature& feature = states_[index].feature;
  Transfers list;
  for (const int reader : std::set(states_[index].form.readers.begin(), states_[index].form.readers.end())) {
    if (!states_[reader].form.keeps_input || !liveness_->runs(reader)) continue;
    const LayerPass pass(context_, states_, reader);
    exec::OwnedTensor& kept = pass.kept_input();
    if (pass.input_count() == 1 && feature.is_plain() && pass.reach() == feature.raw.box) {
      kept = feature.raw;
      continue;
    }
    if (!kept.memory) {
      kept = context_.recorder.tensor(context_.type, context_.samples, pass.reach(),
                                      pass.first_channel(pass.input_count()));
    }
    Transfers parts;
    for (size_t i = 0; i < pass.input_count(); ++i) {
      if (pass.layer.inputs[i] == index) feature.gather(parts, kept, 0, pass.first_channel(i));
    }
    for (const kernels::Transfer& part : parts) add_destination(list, part);
  }
  context_.recorder.launch_together(std::move(list));
}

std::vector<Feature> Pass::forward(const std::vector<int>& outputs) {
  outputs_ = outputs;
  std::vector<LayerForm> forms = choose_forms(context_, outputs);
  const Liveness& liveness = liveness_.emplace(context_, forms, outputs);
  for (size_t index = 0; index < forms.size(); ++index) states_[index].form = std::move(forms[index]);
  const auto release_unless_kept = [&](int index) {
    if (liveness.is_droppable(index) || !liveness.is_needed_backward(index)) states_[index].feature.raw = {};
  };
  for (int index = 1; index < std::ssize(states_); ++index) {
    if (!liveness.runs(index)) continue;
    context_.recorder.scope(layer(index).name);
    if (const Parameter* bulk = learned_bulk(index); bulk != nullptr && on_weights)
      on_weights(bulk->offset + bulk->padded_size);
    compute(index);
    if (!layer(index).operation_learns) states_[index].kept_input = {};
    if (!context_.training()) states_[index].ghosts.clear();
    for (const int input : layer(index).inputs) {
      if (liveness.last_reader(input) == index) release_unless_kept(input);
    }
    record_epilogue(context_, layer(index), states_[index].feature, send_ahead(index));
    deliver(index);
    if (on_feature) on_feature(index, states_[index].feature);
  }

  std::vector<Feature> features;
  for (const int index : outputs) {
    features.push_back(states_[index].feature);
    release_unless_kept(index);
  }
  return features;
}

/// The activation's table was kept, so the statistics are the same, and the running ones move once.
void Pass::restore(int index) {
  if (states_[index].feature.raw.memory || index == 0) return;
  for (const int input : layer(index).inputs) restore(input);
  compute(index);
  restored_.push_back(index);
}

/// The skip connection comes first, while there is room for what it is computed from.
void Pass::restore_inputs(int index) {
  const std::vector<int>& inputs = layer(index).inputs;
  for (auto input = inputs.rbegin(); input != inputs.rend(); ++input) {
    restore(*input);
    drop_all_but(inputs);
  }
}

void Pass::drop_all_but(const std::vector<int>& kept) {
  std::erase_if(restored_, [&](int index) {
    if (std::count(kept.begin(), kept.end(), index) > 0) return false;
    states_[index].feature.raw = {};
    return true;
  });
}

void Pass::release_inputs(int index) {
  for (const int input : layer(index).inputs) {
    if (!liveness_->is_needed_backward(input, index - 1)) states_[input].feature.raw = {};
  }
  drop_all_but({index - 1});
}

void Pass::take_back(int index, const std::function<void(int64_t)>& on_final) {
  const Layer& of = layer(index);
  LayerState& state = states_[index];
  context_.recorder.scope(of.name + " backward");
  if (of.epilogue.saves_output()) restore(index);
  exec::OwnedTensor gradient = record_epilogue_backward(context_, of, state.feature, state.gradient);
  state.feature = {};

  LayerPass pass(context_, states_, index);
  const auto any_input = [&](auto test) { return std::ranges::any_of(of.inputs, test); };
  const bool passes_on = any_input([&](int input) { return layer(input).needs_gradient; });
  const bool restores = liveness_->reads_inputs_backward(index) &&
                        any_input([&](int input) { return !states_[input].feature.raw.memory; });
  // The halo then travels behind the weight gradient. Restored inputs would have to share the memory.
  const bool passes_on_first =
      passes_on && of.operation->traits.assembles && context_.recorder.grid().shard_count() > 1 && !restores;
  if (passes_on_first) of.operation->input_gradient(pass, gradient);
  if (liveness_->reads_inputs_backward(index)) restore_inputs(index);
  if (of.operation_learns) of.operation->weight_gradient(pass, gradient);
  if (const Parameter* bulk = learned_bulk(index)) on_final(bulk->offset);
  state.kept_input = {};
  if (!of.operation->traits.saves_inputs) release_inputs(index);  // Before their gradients take their place.
  if (passes_on && !passes_on_first) of.operation->input_gradient(pass, std::move(gradient));
  if (pass.returning) pass.returning->finish();
}

void Pass::backward(std::vector<exec::OwnedTensor> output_gradients,
                    const std::function<void(int64_t)>& on_final) {
  for (size_t i = 0; i < outputs_.size(); ++i)
    states_[outputs_[i]].gradient.packed = std::move(output_gradients[i]);
  for (int index = static_cast<int>(states_.size()) - 1; index > 0; --index) {
    if (layer(index).needs_gradient) take_back(index, on_final);
    release_inputs(index);
    states_[index] = {};
  }
}

}  // namespace shardseg::nn
