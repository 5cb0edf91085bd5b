#include "task/loss.h"

#include <cmath>
#include <optional>

#include "kernels/kernel.h"
#include "task/skeleton_term.h"

namespace shardseg::task {
namespace {

std::vector<float> table_of_bits(int64_t channels) {
  std::vector<float> table;
  for (int code = 0; code <= kernels::instance::kTargetBits; ++code) {
    for (int64_t output = 0; output < channels; ++output)
      table.push_back(static_cast<float>(code >> output & 1));
  }
  return table;
}

const float* target_table(const LossContext& context, int64_t channels) {
  if (context.labels.instances) return context.pass.recorder.constant(table_of_bits(channels));
  const auto outputs = nn::output_classes(context.labels, context.config.kind);
  std::vector<float> table(context.labels.classes() * channels);
  for (size_t output = 0; output < outputs.size(); ++output) {
    for (const int member : outputs[output]) table[member * channels + output] = 1;
  }
  return context.pass.recorder.constant(table);
}

/// The view only counts offsets, and transfers keep the bits. Ops read it as int16.
constexpr DType kAsWideAsAClass = DType::fp16;

struct HeadClasses {
  View view;
  Memory memory;  // If they came from other ranks.
};

/// A coarse head learns the label of each coarse voxel's first fine voxel. The same rank owns that, unless
/// the level is gathered.
HeadClasses classes_at(const LossContext& context, const nn::Layer& head) {
  const nn::PassContext& pass = context.pass;
  exec::Recorder& recorder = pass.recorder;
  const Tensor fine{const_cast<int16_t*>(context.classes), kAsWideAsAClass, pass.samples,
                    pass.owned(pass.network.layers[0]), 1};
  dist::ProcessGrid plain = recorder.grid();
  plain.gather_below = 1;
  const Box box = head.box(plain, plain.shard(), pass.patch);
  const View here = kernels::strided(fine.view(box.refine(head.scale).low), head.scale);
  if (product(recorder.grid().gathered(pass.patch, head.scale)) == 1) return {here};

  const exec::OwnedTensor own = recorder.tensor(kAsWideAsAClass, pass.samples, box, 1);
  recorder.launch(kernels::Transfer{kernels::domain_of(own), here, own.view()});
  const auto plan = dist::ExchangePlan::of(head.boxes(plain, pass.patch),
                                           head.boxes(recorder.grid(), pass.patch), plain.shard());
  const std::vector<exec::OwnedTensor> others = exec::exchange_halo(recorder, plan, own);
  const exec::OwnedTensor all = recorder.tensor(kAsWideAsAClass, pass.samples, pass.owned(head), 1);
  nn::Transfers parts{exec::overlap(own, all)};
  for (const Tensor& other : others) parts.push_back(exec::overlap(other, all));
  recorder.launch_together(std::move(parts));
  return {all.view(), all.memory};
}

struct Head {
  kernels::HeadView view;
  exec::OwnedTensor log_sum;
  kernels::Domain domain;
  kernels::Domain per_voxel;
  Memory classes;
};

Head prepare_head(const LossContext& context, const nn::Layer& layer, const nn::Feature& logits) {
  const Tensor& raw = logits.raw;
  const HeadClasses classes = classes_at(context, layer);
  Head head{{raw.view(), logits.activation, layer.channels, classes.view, target_table(context, raw.channels),
             context.config.kind == LossKind::softmax},
            {},
            kernels::domain_of(raw),
            {raw.samples, raw.box.size(), kChannelMultiple},
            classes.memory};
  head.view.coded = context.labels.instances;
  // The skeleton takes one output at a time.
  if (head.view.softmax && (raw.channels > kChannelMultiple || SkeletonTerm::sum_count(context) > 0)) {
    head.log_sum = context.pass.recorder.tensor(DType::fp32, raw.samples, raw.box, 1);
    head.view.log_sum = head.log_sum.view();
    context.pass.recorder.launch(kernels::LogSumExp{head.per_voxel, head.view});
  }
  return head;
}

exec::OwnedTensor finish_head(const LossContext& context, const Head& head, const Box& box, const float* sums,
                              double weight, const View& extra) {
  exec::Recorder& recorder = context.pass.recorder;
  const LossConfig& config = context.config;
  const int64_t channels = head.domain.channels;
  std::vector<float> class_weights(config.class_weights.begin(), config.class_weights.end());
  class_weights.resize(head.view.outputs, 1);

  const int64_t per_score = kernels::LossFinish::kFactors * channels;
  const auto factors = recorder.floats(context.scores() * per_score);
  recorder.zero(factors.get(), context.scores() * per_score);
  recorder.launch(
      kernels::LossFinish{{},
                          {sums, context.batch(), kernels::LossSums::kTerms, channels, config.batch_dice},
                          head.view.outputs,
                          config.kind == LossKind::softmax,
                          recorder.constant(class_weights),
                          static_cast<float>(weight * config.entropy_weight),
                          static_cast<float>(weight * config.dice_weight),
                          static_cast<float>(config.smooth),
                          context.state,
                          factors.get(),
                          config.dice_background});
  const int64_t stride = context.factor_stride(per_score);
  exec::OwnedTensor gradient = recorder.tensor(context.pass.type, context.pass.samples, box, channels);
  recorder.launch(kernels::LossGradient{head.per_voxel, head.view,
                                        factors.get() + context.first_sample() * stride, stride, extra,
                                        gradient.view()});
  return gradient;
}

}  // namespace

std::vector<exec::OwnedTensor> record_loss(const LossContext& context,
                                           const std::vector<nn::Feature>& logits) {
  exec::Recorder& recorder = context.pass.recorder;
  const nn::Network& network = context.pass.network;
  recorder.scope("loss");
  const auto count = static_cast<int64_t>(logits.size());
  const int64_t per_sample = kernels::LossSums::kTerms * logits[0].raw.channels;
  const int64_t per_head = context.batch() * per_sample;
  // Each replica fills its own samples' rows, and the zeros of the others leave them as they are.
  const int64_t total = count * per_head + SkeletonTerm::sum_count(context);
  const auto sums = recorder.floats(total);
  recorder.zero(sums.get(), total);

  std::vector<Head> heads;
  for (int64_t i = 0; i < count; ++i) {
    const Head& head = heads.emplace_back(prepare_head(context, network.layers[network.heads[i]], logits[i]));
    recorder.launch(kernels::LossSums{head.domain, head.view,
                                      sums.get() + i * per_head + context.first_sample() * per_sample});
  }
  std::optional<SkeletonTerm> skeleton;
  if (SkeletonTerm::sum_count(context) > 0)
    skeleton.emplace(context, heads[0].view, sums.get() + count * per_head);
  recorder.all_reduce(dist::Team::world, sums.get(), total, exec::Activity::loss);

  const exec::OwnedTensor extra = skeleton ? skeleton->finish() : exec::OwnedTensor{};
  const View extra_view = skeleton ? extra.view(logits[0].raw.box.low) : View{};
  skeleton.reset();
  std::vector<exec::OwnedTensor> gradients;
  for (int i = 0; i < count; ++i) {
    // Each coarser head counts half as much, and the weights add up to 1.
    const double weight = context.weight * std::ldexp(1, -i) / (2 - std::ldexp(2, -static_cast<int>(count)));
    gradients.push_back(finish_head(context, heads[i], logits[i].raw.box, sums.get() + i * per_head, weight,
                                    i == 0 ? extra_view : View{}));
  }
  return gradients;
}

}  // namespace shardseg::task
