#pragma once

#include "dist/exchange_plan.h"
#include "nn/graph/network.h"
#include "nn/graph/operation.h"

namespace shardseg::nn {

/// Which voxels a layer computes and reads, in global coordinates.
struct LayerGeometry {
  const Operation::Traits& traits;
  Extent input;
  Extent output;
  Int3 patch;

  LayerGeometry(const Network& network, const Layer& of, const Int3& patch_size)
      : traits(of.operation->traits), input(network.layers[of.inputs[0]]), output(of), patch(patch_size) {}

  /// Where the layer works to produce `part` of its output.
  Box work_box(const Box& part) const { return traits.works_coarse ? traits.window.source(part) : part; }
  /// What `work` reads, zero padding included.
  Box window(const Box& work) const { return traits.works_coarse ? work : traits.window.source(work); }
  /// The same, within the volume.
  Box input_box(const Box& work) const;

  dist::ExchangePlan exchange(const dist::ProcessGrid& grid) const;
};

/// A piece of a layer's work: whole samples, or some planes of one. Either is packed within a larger tensor.
struct Slab {
  int64_t first_sample = 0;
  int64_t samples = 1;
  Box work;
  Box input;
  bool needs_ghosts = false;
};

/// Cuts `work` into slabs of `most_voxels`, or more where they would be too thin. Where only the outer planes
/// read ghosts, some slabs read none, and can be computed while the ghosts travel.
std::vector<Slab> cut_slabs(const LayerGeometry& geometry, const Box& work, const Box& owned_input,
                            int64_t samples, int64_t most_voxels);

}  // namespace shardseg::nn
