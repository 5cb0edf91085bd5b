#include "task/skeleton_term.h"

#include "kernels/kernel.h"

namespace shardseg::task {
namespace {

int64_t foreground_outputs(const LossContext& context) {
  return nn::output_count(context.labels, context.config.kind) -
         (context.config.kind == LossKind::softmax ? 1 : 0);
}

}  // namespace

int64_t SkeletonTerm::sum_count(const LossContext& context) {
  return context.config.skeleton_weight > 0
             ? context.batch() * kernels::SkeletonSums::kTerms * foreground_outputs(context)
             : 0;
}

SkeletonTerm::SkeletonTerm(const LossContext& context, const kernels::HeadView& head, float* sums)
    : context_(context),
      head_(head),
      sums_(sums),
      outputs_(foreground_outputs(context)),
      ridge_count_(static_cast<int>(context.config.skeleton_iterations) + 1) {
  exec::Recorder& recorder = context.pass.recorder;
  const std::vector<Box> owned = recorder.grid().boxes(context.pass.patch);
  // Values near a grown box's edge are wrong, but each erosion and the dilation move that in by one voxel
  // only.
  const int64_t halo = ridge_count_ + 1;
  std::vector<Box> grown = owned;
  for (Box& box : grown) box = box.grow({halo, halo, halo}).intersect(Box::of_size(context.pass.patch));
  const int shard = recorder.grid().shard();
  owned_ = owned[shard];
  grown_ = grown[shard];
  plan_ = dist::ExchangePlan::of(owned, grown, shard);

  images_.push_back(tensor(2 * outputs_));
  recorder.launch(kernels::SkeletonInput{domain(owned_, outputs_), head, images_[0].view(owned_.low)});
  for (const exec::OwnedTensor& ghost : exec::exchange_halo(recorder, plan_, images_[0])) {
    exec::copy_overlap(recorder, ghost, images_[0]);
  }
  const int64_t samples = context.pass.samples;
  ridges_ = recorder.tensor(DType::fp32, ridge_count_ * samples, grown_, 2 * outputs_);
  for (int j = 0; j < ridge_count_; ++j) {
    images_.push_back(tensor(2 * outputs_));
    recorder.launch(kernels::Erode{kernels::domain_of(images_[j]), images_[j].view(), images_[j + 1].view()});
    recorder.launch(kernels::Ridge{kernels::domain_of(images_[j]), images_[j].view(), images_[j + 1].view(),
                                   ridges_.view(grown_.low, j * samples)});
  }
  recorder.launch(
      kernels::SkeletonSums{domain(owned_, outputs_), head, images_[0].view(owned_.low), owned_ridges(),
                            sums + context.first_sample() * kernels::SkeletonSums::kTerms * outputs_});
}

kernels::RidgeStack SkeletonTerm::owned_ridges() const {
  return {ridges_.view(owned_.low), images_[0].elements(), ridge_count_};
}

exec::OwnedTensor SkeletonTerm::finish() {
  exec::Recorder& recorder = context_.pass.recorder;
  const LossConfig& config = context_.config;
  const int64_t per_score = kernels::SkeletonFinish::kFactors * outputs_;
  const int64_t stride = context_.factor_stride(per_score);
  const auto factors = recorder.floats(context_.scores() * per_score);
  recorder.launch(kernels::SkeletonFinish{
      {},
      {sums_, context_.batch(), kernels::SkeletonSums::kTerms, outputs_, config.batch_dice},
      static_cast<float>(context_.weight * config.skeleton_weight),
      static_cast<float>(config.smooth),
      context_.state,
      factors.get()});

  const kernels::Domain all = domain(grown_, outputs_);
  const exec::OwnedTensor of_ridge = tensor(outputs_);
  exec::OwnedTensor of_eroded = tensor(outputs_);
  exec::OwnedTensor of_image = tensor(outputs_);
  recorder.zero(of_ridge);
  recorder.zero(of_eroded);
  for (int j = ridge_count_ - 1; j >= 0; --j) {
    recorder.zero(of_image);
    recorder.launch(kernels::RidgeGradient{domain(owned_, outputs_), head_, images_[0].view(owned_.low),
                                           owned_ridges(), j,
                                           factors.get() + context_.first_sample() * stride, stride,
                                           of_ridge.view(owned_.low), of_image.view(owned_.low)});
    recorder.launch(
        kernels::DilateGradient{all, images_[j + 1].view(), of_ridge.view(), of_eroded.view(), -1});
    recorder.launch(kernels::ErodeGradient{all, images_[j].view(), of_eroded.view(), of_image.view(), 1});
    std::swap(of_eroded, of_image);
  }
  for (const exec::OwnedTensor& part : exec::exchange_halo(recorder, plan_.adjoint(), of_eroded)) {
    exec::copy_overlap(recorder, part, of_eroded, true);
  }
  return of_eroded;
}

}  // namespace shardseg::task
