#include "nn/layers/norm_layer.h"

#include "kernels/kernel.h"

namespace shardseg::nn {
namespace {

/// A frozen batch norm keeps to its running statistics, as in prediction.
bool measures_statistics(const PassContext& context, const Layer& layer) {
  return layer.has_norm() &&
         (context.network.norm != NormKind::batch || (context.training() && layer.learns));
}

kernels::NormSpan span_of(const Network& network, const Layer& layer) {
  return {network.norm == NormKind::batch,
          network.norm == NormKind::group ? layer.channels / network.groups : 1, layer.channels};
}

dist::Team team_of(const kernels::NormSpan& span) {
  return span.whole_batch ? dist::Team::world : dist::Team::shards;
}

/// (mean, M2) per sample and channel of this rank's box.
std::shared_ptr<float> local_moments(exec::Recorder& recorder, const Tensor& raw) {
  auto moments = recorder.floats(raw.samples * 2 * raw.channels);
  // The centre, since zero padding makes the corners unlike the rest.
  const Int3 centre = per_axis([&](int a) { return (raw.box.low[a] + raw.box.high[a]) / 2; });
  const View pivot = kernels::strided(raw.view(centre), {0, 0, 0});
  recorder.launch(kernels::ShiftedSums{kernels::domain_of(raw), raw.view(), pivot, moments.get()});
  if (!raw.box.empty()) {
    recorder.launch(kernels::LocalMoments{kernels::Domain::table(raw.samples, raw.channels), pivot,
                                          moments.get(), raw.box.voxels()});
  }
  return moments;
}

void measure(const PassContext& context, const Layer& layer, const Tensor& raw, float* table) {
  exec::Recorder& recorder = context.recorder;
  const kernels::NormSpan span = span_of(context.network, layer);
  const int ranks = recorder.size(team_of(span));
  const int64_t each = raw.samples * 2 * raw.channels;
  const auto mine = local_moments(recorder, raw);
  const auto all = recorder.floats(ranks * each);
  recorder.all_gather(team_of(span), mine.get(), all.get(), each * sizeof(float), exec::Activity::norm);

  const std::vector<Box> boxes = recorder.grid().boxes(context.patch, layer.scale);
  std::vector<int64_t> counts(ranks);
  for (int rank = 0; rank < ranks; ++rank) counts[rank] = boxes[rank % boxes.size()].voxels();
  recorder.launch(kernels::MergeMoments{
      kernels::Domain::table(raw.samples, raw.channels), span, ranks, all.get(), recorder.constant(counts),
      context.parameter(layer.norm_weight), context.parameter(layer.bias), table,
      context.pending(layer.running_mean), context.pending(layer.running_variance)});
}

}  // namespace

void record_norm(const PassContext& context, const Layer& layer, Feature& feature) {
  const Tensor& raw = feature.raw;
  if (layer.bias != Layer::kNone)
    feature.table = context.recorder.floats(raw.samples * kernels::Activation::kRows * raw.channels);
  feature.activation = {feature.table.get(), raw.channels, layer.slope};
  if (measures_statistics(context, layer)) {
    measure(context, layer, raw, feature.table.get());
  } else if (feature.table) {
    context.recorder.launch(kernels::FixedAffine{
        kernels::Domain::table(raw.samples, raw.channels), context.parameter(layer.norm_weight),
        context.parameter(layer.bias), context.parameter(layer.running_mean),
        context.parameter(layer.running_variance), feature.table.get()});
  }
}

void record_norm_backward(const PassContext& context, const Layer& layer, const Feature& feature,
                          const Tensor& gradient) {
  exec::Recorder& recorder = context.recorder;
  const bool measured = measures_statistics(context, layer);
  // For a plain bias any values will do, and the real ones may be gone.
  const View raw = backward_reads_output(layer) ? feature.raw.view() : gradient.view();
  const int64_t count = gradient.samples * 2 * gradient.channels;
  const auto sums = recorder.floats(count);
  const auto correction = measured ? recorder.floats(count) : nullptr;
  if (layer.learns || measured) {
    recorder.launch(kernels::NormGradientSums{kernels::domain_of(gradient), gradient.view(), raw,
                                              feature.activation, sums.get()});
  }
  if (layer.learns) {
    recorder.launch(kernels::AffineGradient{kernels::Domain::table(1, gradient.channels), gradient.samples,
                                            sums.get(), context.gradient(layer.bias),
                                            context.gradient(layer.norm_weight)});
  }
  if (measured) {
    const kernels::NormSpan span = span_of(context.network, layer);
    const int64_t samples = span.whole_batch ? gradient.samples * recorder.grid().replicas : 1;
    const int64_t values = product(context.patch) / product(layer.scale) * samples * span.group_channels;
    recorder.all_reduce(team_of(span), sums.get(), count, exec::Activity::norm);
    recorder.launch(kernels::NormCorrection{kernels::Domain::table(gradient.samples, gradient.channels), span,
                                            values, sums.get(), context.parameter(layer.norm_weight),
                                            feature.activation, correction.get()});
  }
  if (backward_reads_output(layer)) {
    recorder.launch(kernels::NormGradient{kernels::domain_of(gradient), gradient.view(), raw,
                                          feature.activation, correction.get()});
  }
}

}  // namespace shardseg::nn
