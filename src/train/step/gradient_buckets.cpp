#include "train/step/gradient_buckets.h"

namespace shardseg::training {
namespace {

/// In floats: large enough to use a link's bandwidth, and small enough to start early.
constexpr int64_t kBucket = int64_t{1} << 20;

}  // namespace

void GradientBuckets::on_final(int64_t offset) {
  const int64_t first = kernels::kTallySize + offset;
  if (unsent_ - first < kBucket) return;
  recorder_.all_reduce(dist::Team::gradients, tally_ + first, unsent_ - first, exec::Activity::gradient);
  unsent_ = first;
}

void GradientBuckets::finish() {
  recorder_.join(recorder_.all_reduce(dist::Team::gradients, tally_, unsent_, exec::Activity::gradient),
                 exec::Activity::gradient);
}

}  // namespace shardseg::training
