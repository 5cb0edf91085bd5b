#pragma once

#include <string>

#include "runtime/placement.h"

// Each is a table for the terminal.

namespace shardseg::training {

std::string version_table(const kernels::GpuSurvey& survey);
std::string gpu_table(const kernels::GpuSurvey& survey);
/// Each rank's host, device, cores, threads and shared memory. Collective.
std::string rank_table(const Group& world, const runtime::Placement& placement, uint64_t shared_memory_bytes);

}  // namespace shardseg::training
