#pragma once

#include <string>

#include "dist/runtime/placement.h"

// Each is a table for the terminal.

namespace shardseg {

std::string version_table(const GpuSurvey& survey);
std::string gpu_table(const GpuSurvey& survey);
/// Each rank's host, device, cores, threads and shared memory. Collective.
std::string rank_table(const Group& world, const Placement& placement, uint64_t shared_memory_bytes);

}  // namespace shardseg
