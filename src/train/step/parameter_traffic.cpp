#include "train/step/parameter_traffic.h"

namespace shardseg::training {
namespace {

constexpr exec::Activity kBesideThePasses = exec::Activity::gradient;

std::byte* rounded_at(const StepSpec& spec, const StepBuffers& buffers, int64_t offset) {
  return buffers.rounded + offset * size_of(spec.type());
}

}  // namespace

const void* plain_weights(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  return recorder.convolutions().planner().habits(spec.type()).plain_weights ? buffers.rounded : nullptr;
}

kernels::Transfer rounding(const StepSpec& spec, const StepBuffers& buffers, const Span& span) {
  if (spec.type() == DType::fp32 || buffers.rounded == nullptr) return {.domain = {.samples = 0}};
  const kernels::Domain all = kernels::Domain::flat(span.count);
  return {all, kernels::flat_view(buffers.parameters + span.first, DType::fp32, all),
          kernels::flat_view(rounded_at(spec, buffers, span.first), spec.type(), all)};
}

void GradientTraffic::on_final(int64_t offset) {
  while (unsent_ > 0 && buckets_.all[unsent_ - 1].first >= offset) {
    const Span& bucket = buckets_.all[--unsent_];
    float* values = buffers_.gradients + bucket.first;
    if (buckets_.are_shared()) {
      recorder_.reduce_scatter(dist::Team::gradients, values, bucket.count, kBesideThePasses);
    } else {
      recorder_.all_reduce(dist::Team::gradients, values, bucket.count, kBesideThePasses);
    }
  }
}

void GradientTraffic::finish() {
  on_final(0);
  const int64_t count = kernels::kTallySize + buckets_.front.count;
  recorder_.join(recorder_.all_reduce(dist::Team::gradients, buffers_.tally, count, kBesideThePasses),
                 kBesideThePasses);
}

WeightTraffic::WeightTraffic(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers)
    : recorder_(recorder), spec_(spec), buffers_(buffers) {
  const Buckets& buckets = spec.buckets;
  if (!buckets.are_shared()) return;
  for (const Span& bucket : buckets.all) {
    const Span share = buckets.share_of(bucket);
    arrivals_.push_back(recorder.all_gather(dist::Team::gradients, rounded_at(spec, buffers, share.first),
                                            rounded_at(spec, buffers, bucket.first),
                                            share.count * size_of(spec.type()), kBesideThePasses));
  }
}

void WeightTraffic::await(int64_t end) {
  const Buckets& buckets = spec_.buckets;
  for (; arrived_ < arrivals_.size() && buckets.all[arrived_].first < end; ++arrived_) {
    recorder_.join(arrivals_[arrived_], kBesideThePasses);
    if (spec_.type() == DType::fp32 || plain_weights(recorder_, spec_, buffers_) != nullptr) continue;
    // These convolutions pack fp32 weights, and round them again to the same values.
    const Span& bucket = buckets.all[arrived_];
    const Span share = buckets.share_of(bucket);
    std::vector parts{rounding(spec_, buffers_, {bucket.first, share.first - bucket.first}),
                      rounding(spec_, buffers_, {share.end(), bucket.end() - share.end()})};
    for (kernels::Transfer& part : parts) std::swap(part.from, part.to);
    recorder_.launch_together(std::move(parts));
  }
}

}  // namespace shardseg::training
