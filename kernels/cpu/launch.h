#pragma once

#include "kernels/cpu/instruction_set.h"

namespace shardseg {
struct Kernel;
}

namespace shardseg::kernels::cpu {

/// The doubles that a reduction needs for its partial sums.
constexpr int64_t kReductionScratch = int64_t{1} << 18;

/// Runs the kernel on the OpenMP threads, and returns when it is done.
void launch(const Kernel& kernel, Isa isa, double* scratch);

void launch_portable(const Kernel& kernel, double* scratch);
void launch_avx2(const Kernel& kernel, double* scratch);
void launch_avx512(const Kernel& kernel, double* scratch);

}  // namespace shardseg::kernels::cpu
