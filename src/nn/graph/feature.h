#pragma once

#include "exec/halo.h"
#include "kernels/ops/activation.h"
#include "nn/graph/geometry.h"

namespace shardseg::nn {

/// This rank's part of a layer's output: raw values, and what activates them.
struct Feature {
  exec::OwnedTensor raw;
  kernels::Activation activation;
  std::shared_ptr<float> table;  // Owns activation.table.

  /// Whether the raw values are the activated ones.
  bool is_plain() const { return activation.table == nullptr && activation.slope == 1; }
};

/// The part of `whole` that a slab covers. It must be packed there: whole samples, or planes of one.
Tensor slab_of(const Tensor& whole, const Slab& slab, const Box& box);
bool is_packed_in(const Tensor& whole, const Slab& slab, const Box& box);

/// Writes what `feature` and its `ghosts` hold of `to`'s box, activated, into `to`'s channels from
/// `first_channel` on. `to` holds the samples from `first_sample` on.
void gather(exec::Recorder& recorder, const Feature& feature, const std::vector<exec::OwnedTensor>& ghosts,
            const Tensor& to, int64_t first_sample, int64_t first_channel);

}  // namespace shardseg::nn
