#include "nn/graph/epilogue.h"

#include "kernels/kernel.h"

namespace shardseg::nn {
namespace {

using kernels::Domain;
using kernels::domain_of;
using kernels::NormSpan;

/// A frozen batch norm keeps to its running statistics, as in prediction.
bool measures_statistics(const PassContext& context, const Epilogue& epilogue) {
  return epilogue.has_norm() &&
         (epilogue.norm != NormKind::batch || (context.training() && !epilogue.frozen));
}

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

/// (mean, M2) per sample and channel of this rank's box.
std::shared_ptr<float> local_moments(exec::Recorder& recorder, const Tensor& raw) {
  auto moments = recorder.floats(raw.samples * 2 * raw.channels);
  // The centre, since zero padding makes the corners unlike the rest.
  const Int3 centre = per_axis([&](int a) { return (raw.box.low[a] + raw.box.high[a]) / 2; });
  const View pivot = kernels::strided(raw.view(centre), {0, 0, 0});
  recorder.launch(kernels::ShiftedSums{domain_of(raw), raw.view(), pivot, moments.get()});
  if (!raw.box.empty()) {
    recorder.launch(kernels::LocalMoments{Domain::table(raw.samples, raw.channels), pivot, moments.get(),
                                          raw.box.voxels()});
  }
  return moments;
}

void measure(const PassContext& context, const Layer& layer, const Tensor& raw, float* table) {
  exec::Recorder& recorder = context.recorder;
  const Epilogue& epilogue = layer.epilogue;
  const NormSpan span = span_of(layer);
  const int ranks = recorder.size(team_of(span));
  const int64_t each = raw.samples * 2 * raw.channels;
  const auto mine = local_moments(recorder, raw);
  const auto all = recorder.floats(ranks * each);
  recorder.all_gather(team_of(span), mine.get(), all.get(), each * sizeof(float), exec::Activity::norm);

  const std::vector<Box> boxes = layer.boxes(recorder.grid(), context.patch);
  std::vector<int64_t> counts(ranks);
  for (int rank = 0; rank < ranks; ++rank) counts[rank] = boxes[rank % boxes.size()].voxels();
  recorder.launch(kernels::MergeMoments{
      Domain::table(raw.samples, raw.channels), span, ranks, all.get(), recorder.constant(counts),
      row_of(context, layer, epilogue.weight, 1), row_of(context, layer, epilogue.bias, 0), table,
      context.pending(epilogue.running_mean), context.pending(epilogue.running_variance),
      context.parameter(epilogue.cancelled_bias)});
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

void record_epilogue(const PassContext& context, const Layer& layer, Feature& feature) {
  const Epilogue& epilogue = layer.epilogue;
  const Tensor& raw = feature.raw;
  if (epilogue.has_table())
    feature.table = context.recorder.floats(raw.samples * kernels::Activation::kRows * raw.channels);
  feature.activation = {feature.table.get(), raw.channels, epilogue.slope};
  if (measures_statistics(context, epilogue)) {
    measure(context, layer, raw, feature.table.get());
  } else if (feature.table) {
    context.recorder.launch(kernels::FixedAffine{
        Domain::table(raw.samples, raw.channels),
        epilogue.has_norm() ? row_of(context, layer, epilogue.weight, 1) : nullptr,
        row_of(context, layer, epilogue.bias, 0), context.parameter(epilogue.running_mean),
        context.parameter(epilogue.running_variance), feature.table.get(),
        context.parameter(epilogue.cancelled_bias)});
  }
}

void record_epilogue_backward(const PassContext& context, const Layer& layer, const Feature& feature,
                              const Tensor& gradient) {
  exec::Recorder& recorder = context.recorder;
  const Epilogue& epilogue = layer.epilogue;
  const bool measured = measures_statistics(context, epilogue);
  // For a plain bias any values will do, and the real ones may be gone.
  const View raw = epilogue.saves_output() ? feature.raw.view() : gradient.view();
  const int64_t count = gradient.samples * 2 * gradient.channels;
  const auto sums = epilogue.learns() || measured ? recorder.floats(count) : nullptr;
  const auto correction = measured ? recorder.floats(count) : nullptr;

  if (sums) {
    recorder.launch(
        kernels::NormGradientSums{domain_of(gradient), gradient.view(), raw, feature.activation, sums.get()});
  }
  if (epilogue.learns()) {
    recorder.launch(kernels::AffineGradient{Domain::table(1, gradient.channels), gradient.samples, sums.get(),
                                            context.gradient(epilogue.bias),
                                            context.gradient(epilogue.weight)});
  }
  if (measured) {
    const NormSpan span = span_of(layer);
    const int64_t samples = span.whole_batch ? gradient.samples * recorder.grid().replicas : 1;
    const int64_t values = product(layer.size(context.patch)) * samples * span.group_channels;
    recorder.all_reduce(team_of(span), sums.get(), count, exec::Activity::norm);
    recorder.launch(kernels::NormCorrection{Domain::table(gradient.samples, gradient.channels), span, values,
                                            sums.get(), row_of(context, layer, epilogue.weight, 1),
                                            feature.activation, correction.get()});
  }
  if (epilogue.saves_output()) {
    recorder.launch(kernels::NormGradient{domain_of(gradient), gradient.view(), raw, feature.activation,
                                          correction.get()});
  }
  if (context.underflow_tally != nullptr) count_underflow(context, layer, gradient);
}

}  // namespace shardseg::nn
