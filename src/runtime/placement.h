#pragma once

#include <optional>

#include "kernels/cuda/gpus.h"
#include "shardseg/group.h"

namespace shardseg::runtime {

/// Where a rank computes. Either all ranks have a GPU or none has.
struct Placement {
  kernels::GpuSurvey survey;
  std::optional<kernels::GpuInfo> gpu;
  int sharers = 1;  // Ranks on this GPU.
  bool any_gpu_shared = false;
  bool all_have_bf16 = true;
};

/// The ranks of a machine take its visible GPUs in turn. Throws InputError if only some ranks can have one,
/// or if `cuda` is wanted and none can. Collective.
Placement place_rank(DeviceKind wanted, const Group& world, const Group& node);

}  // namespace shardseg::runtime
