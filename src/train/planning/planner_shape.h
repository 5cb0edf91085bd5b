#pragma once

#include "data/study/fingerprint.h"
#include "shardseg/config.h"

namespace shardseg::training {

/// How large a network the planner may choose.
struct ShapeBudget {
  double patch_voxels = 0;
  double plane_voxels = 0;  // Thick slices get a 2D network with such a patch, unless it is 0.
  int64_t first_width = 0;
  int64_t widest = 0;
  size_t levels = 0;
};

/// Whether the config leaves the network to the planner.
inline bool plans_network(const Config& asked) {
  return asked.model.widths.empty() && asked.model.graph.empty();
}

/// The axis of slices that are far thicker than their voxels are wide, if there is one.
std::optional<int> slice_axis(const data::Fingerprint& data);

/// Fills in data.patch and the lists of `model`, where they are empty. Throws InputError.
void plan_shape(Config& config, const data::Fingerprint& data, const ShapeBudget& budget);

}  // namespace shardseg::training
