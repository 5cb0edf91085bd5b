#pragma once

#include <string>

#include "kernels/cuda/gpus.h"
#include "shardseg/communicator.h"
#include "shardseg/device.h"
#include "shardseg/group.h"

// NCCL's entrance. It names no vendor type, and absent.cpp answers for a build without CUDA.

namespace shardseg::dist {

/// Loads NCCL, and gives its version and file. Throws Error if it cannot.
std::string describe_nccl();

/// What these versions and GPUs keep NCCL from promising, each with its remedy.
std::vector<std::string> nccl_notes(const kernels::GpuInfo& gpu, const CudaConfig& config, int ranks);

/// Collective. `gpu` comes from open_gpu.
std::unique_ptr<Communicator> make_nccl_communicator(Device& gpu, const Group& group);

}  // namespace shardseg::dist
