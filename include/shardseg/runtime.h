#pragma once

#include <memory>

#include "shardseg/communicator.h"
#include "shardseg/config.h"
#include "shardseg/device.h"
#include "shardseg/group.h"

namespace shardseg {

/// What a rank computes and talks with.
struct Runtime {
  Group world;
  std::unique_ptr<Device> device;
  std::unique_ptr<Communicator> communicator;  // Over `world`.
};

/// Chooses the device and transport, sizes the threads, and fills in `device` and `precision`. Collective.
Runtime open_runtime(Config& config, const Group& world);

}  // namespace shardseg
