#pragma once

#include <string>

#include "shardseg/communicator.h"
#include "shardseg/device.h"
#include "shardseg/group.h"

// NCCL's entrance. It names no vendor type, and absent.cpp answers for a build without CUDA.

namespace shardseg::dist {

/// Loads NCCL, and gives its version and file. Throws Error if it cannot.
std::string describe_nccl();

/// Collective. `gpu` comes from open_gpu.
std::unique_ptr<Communicator> make_nccl_communicator(Device& gpu, const Group& group);

}  // namespace shardseg::dist
