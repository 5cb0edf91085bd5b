#pragma once

#include <vector>

#include "core/control_groups.h"
#include "shardseg/group.h"

namespace shardseg::runtime {

/// A rank's fair share of the cores that it may use: each counts as one over the number of ranks bound to it.
/// `bindings` lists the cores of every rank on the machine.
int fair_thread_count(const std::vector<std::vector<int>>& bindings, int rank);

/// The threads that a rank's share of its CPU quota keeps busy. `quotas` has one for every rank on the
/// machine.
int quota_thread_count(const std::vector<CpuQuota>& quotas, int rank);

/// The cores that this process may run on.
std::vector<int> bound_cores();

/// Sizes the OpenMP team to the smaller share, unless OMP_NUM_THREADS is set, so that ranks which share cores
/// don't spin against each other. Says when the binding leaves cores idle. Collective over the machine's
/// ranks.
void size_threads(const Group& node, bool computes_on_cpu);

int thread_count();

}  // namespace shardseg::runtime
