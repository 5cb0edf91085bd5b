#include "shardseg/runtime.h"

#include "core/fail.h"
#include "dist/job.h"
#include "dist/mpi_communicator.h"
#include "dist/threads.h"
#include "kernels/cpu/cpu_device.h"

namespace shardseg {

Runtime open_runtime(Config& config, const Group& world) {
  if (config.hardware.device == DeviceKind::cuda)
    refuse("This build has no CUDA back end. Set device to cpu.");
  config.hardware.device = DeviceKind::cpu;
  const Group node = world.node();
  size_threads(node, true);
  Runtime runtime{world, make_cpu_device(config.cpu, node.size())};
  set_peer_timeout(config.parallel.timeout);
  runtime.communicator = make_mpi_communicator(world, *runtime.device);
  // Machines may differ, and all ranks must agree.
  if (!config.hardware.precision)
    config.hardware.precision = world.all_gather_value(runtime.device->info().fastest_type)[0];
  return runtime;
}

}  // namespace shardseg
