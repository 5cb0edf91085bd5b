#pragma once

#include "shardseg/communicator.h"
#include "shardseg/device.h"
#include "shardseg/group.h"

namespace shardseg::dist {

/// MPI between copies in pinned host memory, for ranks that share a GPU, which NCCL refuses. Each call waits
/// on the host until it is done, so nothing overlaps and nothing can be captured. Collective.
std::unique_ptr<Communicator> make_staged_communicator(Device& device, const Group& group);

}  // namespace shardseg::dist
