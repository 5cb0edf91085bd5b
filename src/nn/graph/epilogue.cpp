#include "nn/graph/epilogue.h"

#include <utility>

#include "kernels/kernel.h"

namespace shardseg::nn {
namespace {

using kernels::Domain;
using kernels::domain_of;
using kernels::NormSpan;

/// One machine's GPUs.
constexpr int kMostDirectRanks = 8;

NormSpan span_of(const Layer& layer) {
  const Epilogue& epilogue = layer.epilogue;
  return {epilogue.norm == NormKind::batch,
          epilogue.norm == NormKind::group ? layer.channels / epilogue.groups : 1, layer.channels};
}

dist::Team team_of(const NormSpan& span) { return span.whole_batch ? dist::Team::world : dist::Team::shards; }

/// A parameter with a value per channel, or `absent` in each where the layer has none.
const float* row_of(const PassContext& context, const Layer& layer, int parameter, float absent) {
  if (parameter != kNone) return context.parameter(parameter);
  std::vector<float> row(layer.channels, absent);
  row.resize(pad_channels(layer.channels));
  return context.recorder.constant(row);
}

/// The values that share a mean, on all ranks.
int64_t span_values(const PassContext& context, const Layer& layer) {
  const NormSpan span = span_of(layer);
  const int64_t samples = span.whole_batch ? context.samples * context.recorder.grid().replicas : 1;
  return product(layer.size(context.patch)) * samples * span.group_channels;
}

/// Each rank's `count` floats go to the same place in all the others' `all`.
void send_directly(exec::Recorder& recorder, dist::Team team, float* all, int64_t count,
                   exec::HaloExchange& rider) {
  const int self = recorder.rank_in(team);
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (int peer = 0; peer < recorder.size(team); ++peer) {
    if (peer == self) continue;
    sends.push_back({peer, all + self * count, count * sizeof(float)});
    receives.push_back({peer, all + peer * count, count * sizeof(float)});
  }
  // Without replicas the teams are the same ranks, and the halo's connections serve.
  rider.travel_with(recorder.grid().replicas == 1 ? dist::Team::shards : team, sends, receives);
}

void measure(const PassContext& context, const Layer& layer, const Tensor& raw, float* table,
             exec::HaloExchange* rider) {
  exec::Recorder& recorder = context.recorder;
  const Epilogue& epilogue = layer.epilogue;
  const auto sums = recorder.floats(raw.samples * 2 * raw.channels);
  // The centre, since zero padding makes the corners unlike the rest.
  const Int3 centre = per_axis([&](int a) { return (raw.box.low[a] + raw.box.high[a]) / 2; });
  const View pivot = kernels::strided(raw.view(centre), {0, 0, 0});
  recorder.launch(kernels::ShiftedSums{domain_of(raw), raw.view(), pivot, sums.get()});

  kernels::MergeMoments merge{.domain = Domain::table(raw.samples, raw.channels),
                              .span = span_of(layer),
                              .local = {domain_of(raw), pivot, sums.get(), span_values(context, layer)},
                              .weight = row_of(context, layer, epilogue.weight, 1),
                              .bias = row_of(context, layer, epilogue.bias, 0),
                              .table = table,
                              .running_mean = context.pending(epilogue.running_mean),
                              .running_variance = context.pending(epilogue.running_variance),
                              .cancelled_bias = context.parameter(epilogue.cancelled_bias)};
  const dist::Team team = team_of(merge.span);
  if (recorder.size(team) == 1) return recorder.launch(merge);

  merge.copies = rider != nullptr ? recorder.size(team) : 1;
  const auto digits = recorder.floats(merge.copies * merge.copy_size());
  merge.digits = digits.get();
  recorder.launch(kernels::SpellMoments{
      Domain::table(merge.spelt_samples(), raw.channels), merge.local,
      digits.get() + (rider != nullptr ? recorder.rank_in(team) : 0) * merge.copy_size()});
  if (rider != nullptr) {
    send_directly(recorder, team, digits.get(), merge.copy_size(), *rider);
  } else {
    recorder.all_reduce(team, digits.get(), merge.copy_size(), exec::Activity::norm);
  }
  recorder.launch(merge);
}

/// For an epilogue that saves its output. `head_gradient` is that of a HeadGradient's weights, or null.
template <class Source>
void take_back_through(const PassContext& context, const Layer& layer, const Feature& feature,
                       const Source& source, const Tensor& result, float* head_gradient = nullptr) {
  exec::Recorder& recorder = context.recorder;
  const Epilogue& epilogue = layer.epilogue;
  const kernels::NormBackward<Source> pass{domain_of(result), source, feature.raw.view(), feature.activation};
  constexpr int64_t kTerms = kernels::NormGradientSums<Source>::kTerms;
  const int64_t channels = result.channels;
  const bool measured = measures_statistics(context, epilogue);
  const auto sums =
      epilogue.learns() || measured ? recorder.floats(result.samples * kTerms * channels) : nullptr;
  const auto correction = measured ? recorder.floats(result.samples * 2 * channels) : nullptr;
  const auto add_terms = [&](int64_t first, int64_t count, float* gradient) {
    recorder.launch(kernels::AddRows{Domain::table(1, count * channels), sums.get() + first * channels,
                                     result.samples, gradient, (kTerms - count) * channels});
  };

  if (sums) recorder.launch(kernels::NormGradientSums<Source>{pass, sums.get()});
  if (head_gradient != nullptr) add_terms(2, Source::kTerms, head_gradient);
  if (measured) {
    const NormSpan span = span_of(layer);
    recorder.all_reduce(team_of(span), sums.get(), result.samples * kTerms * channels, exec::Activity::norm);
    // The buckets add up the ranks, so only one of those that have these sums may count them.
    const bool learns = epilogue.learns() && recorder.rank_in(team_of(span)) == 0;
    recorder.launch(kernels::NormCorrection{
        Domain::table(result.samples, channels), span, span_values(context, layer), sums.get(), kTerms,
        row_of(context, layer, epilogue.weight, 1), feature.activation, correction.get(),
        context.gradient(learns ? epilogue.bias : kNone),
        context.gradient(learns ? epilogue.weight : kNone)});
  } else if (sums) {
    add_terms(0, 1, context.gradient(epilogue.bias));
  }
  recorder.launch(kernels::NormGradient<Source>{pass, correction.get(), result.view()});
}

exec::OwnedTensor take_back_activation(const PassContext& context, const Layer& layer, const Feature& feature,
                                       GradientTerms& terms) {
  if (const auto head = std::exchange(terms.head, std::nullopt)) {
    exec::OwnedTensor result = context.new_tensor(layer);
    take_back_through(context, layer, feature,
                      kernels::HeadGradient{head->of_logits.view(), head->weights, result.channels}, result,
                      head->weight_gradient);
    return result;
  }
  const std::vector<Slice> parts = terms.take(context.recorder, 2);
  exec::OwnedTensor result = parts.at(0).is_packed() ? parts[0].whole : context.new_tensor(layer);
  if (parts.size() == 1) {
    take_back_through(context, layer, feature, kernels::StoredGradient<1>{parts[0].view()}, result);
  } else {
    take_back_through(context, layer, feature, kernels::StoredGradient<2>{parts[0].view(), parts[1].view()},
                      result);
  }
  return result;
}

exec::OwnedTensor take_back_bias(const PassContext& context, const Layer& layer, const Feature& feature,
                                 GradientTerms& terms) {
  exec::Recorder& recorder = context.recorder;
  const int64_t channels = pad_channels(layer.channels);
  const auto add_rows = [&](const float* sums, int64_t rows, int64_t gap) {
    if (!layer.epilogue.learns()) return;
    recorder.launch(
        kernels::AddRows{Domain::table(1, channels), sums, rows, context.gradient(layer.epilogue.bias), gap});
  };
  if (feature.folding) {
    const Slice fine = terms.take(recorder, 1).at(0);
    const Int3& stride = feature.folding->stride;
    exec::OwnedTensor folded =
        recorder.tensor(context.type, context.samples, fine.box.coarsen(stride), channels * product(stride));
    const auto sums = recorder.floats(folded.samples * folded.channels);
    const Int3 shift = per_axis([&](int a) { return folded.box.low[a] * stride[a] - fine.box.low[a]; });
    recorder.launch(kernels::Fold{domain_of(folded), fine.view(), fine.domain(fine.box), stride, shift,
                                  folded.view(), sums.get()});
    add_rows(sums.get(), folded.samples * product(stride), 0);
    return folded;
  }
  exec::OwnedTensor gradient = terms.take_packed(recorder);
  if (!layer.epilogue.learns()) return gradient;
  const auto sums = recorder.floats(gradient.samples * 2 * channels);
  recorder.launch(kernels::ShiftedSums{domain_of(gradient), gradient.view(), {}, sums.get()});
  add_rows(sums.get(), gradient.samples, channels);
  return gradient;
}

/// One plane of one sample is enough for a share.
void count_underflow(const PassContext& context, const Layer& layer, const Tensor& gradient) {
  // Elsewhere, zeros come from ignored voxels and closed ReLUs too.
  const Epilogue& epilogue = layer.epilogue;
  const bool zeros_are_underflow = epilogue.has_norm() || (epilogue.slope > 0 && epilogue.slope < 1);
  if (!layer.learns() || !zeros_are_underflow || gradient.box.empty()) return;
  const int64_t middle = (gradient.box.low[0] + gradient.box.high[0]) / 2;
  const Tensor plane = slab_of(gradient, {}, gradient.box.planes(middle, middle + 1));
  const auto zeros = context.recorder.floats(plane.channels);
  context.recorder.launch(kernels::CountZeros{domain_of(plane), plane.view(), zeros.get()});
  context.recorder.launch(
      kernels::TallyZeros{{}, zeros.get(), layer.channels, plane.box.voxels(), context.underflow_tally});
}

}  // namespace

bool measures_statistics(const PassContext& context, const Epilogue& epilogue) {
  return epilogue.has_norm() &&
         (epilogue.norm != NormKind::batch || (context.training() && !epilogue.frozen));
}

bool sends_statistics_directly(const PassContext& context, const Layer& layer) {
  return measures_statistics(context, layer.epilogue) &&
         context.recorder.size(team_of(span_of(layer))) <= kMostDirectRanks;
}

void record_epilogue(const PassContext& context, const Layer& layer, Feature& feature,
                     exec::HaloExchange* rider) {
  const Epilogue& epilogue = layer.epilogue;
  const Tensor raw = feature.shape();
  if (epilogue.has_table())
    feature.table = context.recorder.floats(raw.samples * kernels::Activation::kRows * raw.channels);
  feature.activation = {feature.table.get(), raw.channels, epilogue.slope};
  if (measures_statistics(context, epilogue)) {
    measure(context, layer, feature.raw, feature.table.get(), rider);
  } else if (feature.table) {
    context.recorder.launch(kernels::FixedAffine{
        Domain::table(raw.samples, raw.channels),
        epilogue.has_norm() ? row_of(context, layer, epilogue.weight, 1) : nullptr,
        row_of(context, layer, epilogue.bias, 0), context.parameter(epilogue.running_mean),
        context.parameter(epilogue.running_variance), feature.table.get(),
        context.parameter(epilogue.cancelled_bias)});
  }
}

exec::OwnedTensor record_epilogue_backward(const PassContext& context, const Layer& layer,
                                           const Feature& feature, GradientTerms& terms) {
  exec::OwnedTensor gradient = layer.epilogue.saves_output()
                                   ? take_back_activation(context, layer, feature, terms)
                                   : take_back_bias(context, layer, feature, terms);
  if (context.underflow_tally != nullptr) count_underflow(context, layer, gradient);
  return gradient;
}

}  // namespace shardseg::nn
