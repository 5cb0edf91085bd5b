#pragma once

#include <cstdint>

namespace shardseg::kernels::cpu {

enum class Isa : uint8_t { portable, avx2, avx512 };

/// The best that this CPU runs. SHARDSEG_ISA caps it, and turns bf16 products off, to stand in for older
/// CPUs.
Isa best_isa();
const char* name_of(Isa isa);
/// Whether bf16 products are instructions here, and not emulated.
bool has_bf16();
/// Whether oneDNN runs them on matrix units.
bool has_amx();

}  // namespace shardseg::kernels::cpu
