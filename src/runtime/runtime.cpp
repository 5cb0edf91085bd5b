#include <cstdlib>

#include "core/fail.h"
#include "core/log.h"
#include "dist/job/peer_wait.h"
#include "dist/transport/mpi_communicator.h"
#include "dist/transport/nccl/transport.h"
#include "dist/transport/staged_communicator.h"
#include "kernels/cpu/cpu_device.h"
#include "runtime/placed_runtime.h"
#include "runtime/site_check.h"
#include "runtime/threads.h"

namespace shardseg::runtime {
namespace {

std::unique_ptr<Communicator> connect_gpus(Device& gpu, const Group& world, const Placement& placement,
                                           GpuTransport transport) {
  if (transport == GpuTransport::staged ||
      (transport == GpuTransport::automatic && placement.any_gpu_shared)) {
    return dist::make_staged_communicator(gpu, world);
  }
  // With a host name of its own for each rank, NCCL takes them for different machines.
  if (placement.any_gpu_shared && std::getenv("NCCL_HOSTID") == nullptr) {
    refuse(
        "cuda.transport is nccl, but ranks share a GPU, which NCCL refuses. Start one rank per GPU, or set "
        "cuda.transport to auto.");
  }
  return dist::make_nccl_communicator(gpu, world);
}

Runtime open_gpus(DeviceConfig& hardware, const Group& world, const Placement& placement) {
  if (hardware.precision == DType::bf16 && !kernels::has_bf16(*placement.gpu)) {
    refuse(
        "precision is bf16, which needs a GPU of sm_80 or newer, and the {} is sm_{}. "
        "Set precision to auto or fp16.",
        placement.gpu->name, placement.gpu->capability);
  }
  if (!hardware.precision) hardware.precision = placement.all_have_bf16 ? DType::bf16 : DType::fp16;
  hardware.device = DeviceKind::cuda;
  Runtime runtime{world, kernels::open_gpu(*placement.gpu, hardware.cuda, placement.sharers)};
  runtime.communicator = connect_gpus(*runtime.device, world, placement, hardware.cuda.transport);
  return runtime;
}

Runtime open_cpus(Config& config, const Group& world, const Group& node) {
  config.hardware.device = DeviceKind::cpu;
  Runtime runtime{world, kernels::make_cpu_device(config.cpu, node.size())};
  runtime.communicator = dist::make_mpi_communicator(world, *runtime.device);
  // Machines may differ, and all ranks must agree.
  if (!config.hardware.precision) {
    config.hardware.precision = world.all_gather_value(runtime.device->info().fastest_type)[0];
  }
  return runtime;
}

void explain_choice(const Runtime& runtime, const Placement& placement) {
  const kernels::GpuSurvey& survey = placement.survey;
  if (placement.gpu) {
    inform("Using the GPU, since every rank has one: {}{}.", runtime.device->info().name,
           runtime.world.size() > 1 ? fmt::format(", over {}", runtime.communicator->transport()) : "");
  } else if (survey.driver.empty() || survey.hidden) {
    inform("Using the CPU. {}", survey.problem);
  } else {
    warn("using the CPU, although there is an NVIDIA driver. {}", survey.problem);
  }
}

}  // namespace

Runtime open_runtime(Config& config, const Group& world, const Group& node, const Placement& placement) {
  dist::set_peer_timeout(config.parallel.timeout);
  size_threads(node, !placement.gpu);
  return placement.gpu ? open_gpus(config.hardware, world, placement) : open_cpus(config, world, node);
}

}  // namespace shardseg::runtime

namespace shardseg {

Runtime open_runtime(Config& config, const Group& world) {
  const DeviceKind wanted = config.hardware.device;
  const Group node = world.node();
  const runtime::Placement placement = runtime::place_rank(wanted, world, node);
  // Before the transport starts, since that is what these faults break.
  for (const std::string& warning :
       runtime::site_warnings(runtime::gather_site_facts(placement, world, node), world)) {
    warn("{}", warning);
  }
  Runtime runtime = runtime::open_runtime(config, world, node, placement);
  if (wanted == DeviceKind::automatic) runtime::explain_choice(runtime, placement);
  return runtime;
}

}  // namespace shardseg
