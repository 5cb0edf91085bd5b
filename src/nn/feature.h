#pragma once

#include <optional>

#include "dist/halo.h"
#include "kernels/activation.h"
#include "nn/geometry.h"

namespace shardseg {

/// This rank's part of a layer's output: raw values, and what activates them.
struct Feature {
  OwnedTensor raw;
  Activation activation;
  std::shared_ptr<float> table;  // Owns activation.table.
};

/// The part of `whole` that a slab covers. It must be packed there: whole samples, or planes of one.
Tensor slab_of(const Tensor& whole, const Slab& slab, const Box& box);
bool is_packed_in(const Tensor& whole, const Slab& slab, const Box& box);

/// Writes what `feature` and its `ghosts` hold of `to`'s box, activated, into `to`'s channels from
/// `first_channel` on. `to` holds the samples from `first_sample` on.
void gather(Recorder& recorder, const Feature& feature, const std::vector<OwnedTensor>& ghosts,
            const Tensor& to, int64_t first_sample, int64_t first_channel);

/// The adjoint of `gather`: collects one layer's contribution to the gradient of one of its inputs.
class GradientSink {
 public:
  /// `fresh` says that `gradient` holds nothing yet. `reach` is the box that all slabs together read.
  GradientSink(Recorder& recorder, const Tensor& gradient, bool fresh, const Box& reach,
               const ExchangePlan& plan);

  void scatter(const Tensor& from, int64_t first_sample, int64_t first_channel);
  /// Where the slab's gradient can be written straight away, without `scatter`. Null if it cannot.
  void* claim(const Slab& slab);

  /// After the last slab that reads ghosts: sends their gradients home.
  void send();
  /// After the last slab: adds what other ranks have sent.
  void finish();

 private:
  /// Calls `visit(planes, written)` for each run of `box`'s planes, and marks them as written.
  template <class Visit>
  void each_run(const Box& box, int64_t first_sample, int64_t samples, Visit visit);

  Recorder* recorder_;
  Tensor gradient_;
  ExchangePlan adjoint_;
  std::vector<OwnedTensor> ghosts_;
  std::optional<HaloExchange> exchange_;
  // Per sample and plane. The first write overwrites, which saves zeroing the gradient and reading it back.
  std::vector<std::vector<bool>> written_;
};

}  // namespace shardseg
