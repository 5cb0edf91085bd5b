#pragma once

#include <memory>

#include "shardseg/config/cpu.h"
#include "shardseg/device.h"

namespace shardseg::kernels {

/// Kernels run at once, on the OpenMP threads. Host work on a side stream goes on beside them, and is polled
/// between kernels. `sharers` is the number of ranks that share this machine's memory.
std::unique_ptr<Device> make_cpu_device(const CpuConfig& config = {}, int sharers = 1);

}  // namespace shardseg::kernels
