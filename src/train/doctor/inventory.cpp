#include "train/doctor/inventory.h"

#include <fmt/core.h>
#include <mpi.h>
#include <oneapi/dnnl/dnnl.h>
#include <unistd.h>

#include <sstream>

#include "core/machine.h"
#include "core/table.h"
#include "core/text.h"
#include "dist/job/launcher.h"
#include "dist/transport/nccl/transport.h"
#include "runtime/threads.h"
#include "shardseg/error.h"
#include "shardseg/version.h"

namespace shardseg::training {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string mpi_version() {
  if (!dist::has_mpi()) return "none on this machine, so one rank only";
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::replace(text.begin(), text.end(), '\t', ' ');
  return text.substr(0, text.find_first_of(std::string(",\n\0", 3)));
}

std::string or_why_not(std::string (*describe)()) {
  try {
    return describe();
  } catch (const Error& error) {
    return error.what();
  }
}

/// "0-3,8".
std::string core_ranges(const std::vector<int>& cores) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return join(ranges, ",");
}

}  // namespace

std::string version_table(const kernels::GpuSurvey& survey) {
  const dnnl_version_t& dnnl = *dnnl_version();
  Rows rows{{"shardseg", version()},
            {"CPU", cpu_model()},
            {"MPI", mpi_version()},
            {"oneDNN", fmt::format("{}.{}.{}", dnnl.major, dnnl.minor, dnnl.patch)},
            {"CUDA", survey.runtime.empty() ? "not in this build" : survey.runtime}};
  if (survey.runtime.empty()) return format_table(rows);
  rows.push_back({"driver", survey.driver.empty() ? "none" : "for CUDA up to " + survey.driver});
  rows.push_back({"cuDNN", or_why_not(kernels::describe_cudnn)});
  rows.push_back({"NCCL", or_why_not(dist::describe_nccl)});
  return format_table(rows);
}

std::string gpu_table(const kernels::GpuSurvey& survey) {
  Rows rows{{"GPU", "name", "architecture", "memory", "bus"}};
  for (const kernels::GpuInfo& gpu : survey.gpus) {
    rows.push_back({std::to_string(gpu.index), gpu.name, fmt::format("sm_{}", gpu.capability),
                    format_bytes(gpu.memory_bytes), gpu.bus_id});
  }
  return format_table(rows);
}

std::string rank_table(const Group& world, const runtime::Placement& placement,
                       uint64_t shared_memory_bytes) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string device =
      placement.gpu ? fmt::format("GPU {} ({})", placement.gpu->index, placement.gpu->bus_id) : "CPU";
  const std::vector<std::string> mine{std::to_string(world.rank()),
                                      host.data(),
                                      device,
                                      core_ranges(runtime::bound_cores()),
                                      std::to_string(runtime::thread_count()),
                                      format_bytes(shared_memory_bytes)};
  Rows rows{{"rank", "host", "device", "cores", "threads", "free in /dev/shm"}};
  for (const std::string& lines : world.all_gather(join(mine, "\n"))) {
    std::istringstream cells(lines);
    rows.emplace_back();
    for (std::string cell; std::getline(cells, cell);) rows.back().push_back(cell);
  }
  return format_table(rows);
}

}  // namespace shardseg::training
