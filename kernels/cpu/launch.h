#pragma once

#include <cstdint>

namespace shardseg {
struct Kernel;
}

namespace shardseg::cpu {

enum class Isa : uint8_t { portable, avx2, avx512 };

/// The best that this CPU runs. SHARDSEG_ISA caps it, and turns bf16 products off, to stand in for older
/// CPUs.
Isa best_isa();
const char* name_of(Isa isa);
/// Whether bf16 products are instructions here, and not emulated.
bool has_bf16();
/// Whether oneDNN runs them on matrix units.
bool has_amx();

/// The doubles that a reduction needs for its partial sums.
constexpr int64_t kReductionScratch = int64_t{1} << 18;

/// Runs the kernel on the OpenMP threads, and returns when it is done.
void launch(const Kernel& kernel, Isa isa, double* scratch);

void launch_portable(const Kernel& kernel, double* scratch);
void launch_avx2(const Kernel& kernel, double* scratch);
void launch_avx512(const Kernel& kernel, double* scratch);

}  // namespace shardseg::cpu
