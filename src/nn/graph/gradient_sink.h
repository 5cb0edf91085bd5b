#pragma once

#include "nn/graph/feature.h"
#include "nn/graph/gradient_terms.h"

namespace shardseg::nn {

/// The adjoint of `gather`: collects one layer's contribution to the gradient of one of its inputs.
class GradientSink {
 public:
  /// `fresh` says that `gradient` holds nothing yet. `reach` is the box that all slabs together read.
  GradientSink(exec::Recorder& recorder, const Tensor& gradient, bool fresh, const Box& reach,
               const dist::ExchangePlan& plan);

  void scatter(const Tensor& from, int64_t first_sample, int64_t first_channel);
  /// Where the slab's gradient can be written straight away, without `scatter`. Null if it cannot.
  void* claim(const Slab& slab);

  /// After the last slab that reads ghosts.
  void hand_ghosts_to(GradientReturn& home);
  /// After the last slab, and before `home` finishes.
  void finish();

 private:
  /// Calls `visit(planes, written)` for each run of `box`'s planes, and marks them as written.
  template <class Visit>
  void each_run(const Box& box, int64_t first_sample, int64_t samples, Visit visit);

  exec::Recorder* recorder_;
  Tensor gradient_;
  std::vector<exec::OwnedTensor> ghosts_;
  // Per sample and plane. The first write overwrites, which saves zeroing the gradient and reading it back.
  std::vector<std::vector<bool>> written_;
};

}  // namespace shardseg::nn
