#pragma once

#include <optional>

#include "exec/halo.h"
#include "nn/graph/geometry.h"

namespace shardseg::nn {

using Transfers = std::vector<kernels::Transfer>;

/// Fine voxels that are stored as the channels of coarse ones, tap after tap.
struct Folding {
  Int3 stride;
  Box fine;

  /// From `folded`, whose first sample counts, to the voxels of `fine` that `to` has.
  Transfers unfold(const Tensor& folded, const Tensor& to, int64_t first_channel = 0) const;
};

/// This rank's part of a layer's output: raw values, and what activates them.
struct Feature {
  exec::OwnedTensor raw;
  kernels::Activation activation;
  std::shared_ptr<float> table;  // Owns activation.table.
  std::optional<Folding> folding;

  /// Whether the raw values are the activated ones, and lie as usual.
  bool is_plain() const { return activation.table == nullptr && activation.slope == 1 && !folding; }
  /// Without data, and not folded.
  Tensor shape() const;
  /// Writes what it holds of `to`'s box, activated, into `to`'s channels from `first_channel` on. `to` holds
  /// the samples from `first_sample` on.
  void gather(Transfers& list, const Tensor& to, int64_t first_sample = 0, int64_t first_channel = 0) const;
  /// The same for other ranks' parts of it.
  void gather_ghosts(Transfers& list, const std::vector<exec::OwnedTensor>& ghosts, const Tensor& to,
                     int64_t first_sample, int64_t first_channel) const;
};

/// The part of `whole` that a slab covers. It must be packed there: whole samples, or planes of one.
Tensor slab_of(const Tensor& whole, const Slab& slab, const Box& box);
bool is_packed_in(const Tensor& whole, const Slab& slab, const Box& box);

void record_activation(exec::Recorder& recorder, const Feature& feature, const Tensor& to);

}  // namespace shardseg::nn
