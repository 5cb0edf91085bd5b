#pragma once

#include <memory>

#include "shardseg/communicator.h"
#include "shardseg/device.h"
#include "shardseg/group.h"

namespace shardseg::dist {

/// MPI's non-blocking calls, as host work in the device's streams. The device's memory must be the host's.
/// Collective.
std::unique_ptr<Communicator> make_mpi_communicator(const Group& group, Device& device);

}  // namespace shardseg::dist
