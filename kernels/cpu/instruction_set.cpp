#include "kernels/cpu/instruction_set.h"

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "core/fail.h"

namespace shardseg::kernels::cpu {
namespace {

#ifdef __x86_64__
Isa hardware_isa() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::portable;
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
  return wide ? Isa::avx512 : Isa::avx2;
}
bool hardware_bf16() { return hardware_isa() == Isa::avx512 && __builtin_cpu_supports("avx512bf16"); }
#else
Isa hardware_isa() { return Isa::portable; }
bool hardware_bf16() { return false; }
#endif

}  // namespace

extern const bool kHasBf16Instructions = hardware_bf16();

Isa best_isa() {
  const char* limit = std::getenv("SHARDSEG_ISA");
  if (limit == nullptr) return hardware_isa();
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512}) {
    if (std::string_view(limit) == name_of(isa)) return std::min(isa, hardware_isa());
  }
  refuse("SHARDSEG_ISA is '{}'. Unset it, or choose portable, avx2 or avx512.", limit);
}

const char* name_of(Isa isa) {
  if (isa == Isa::portable) return "portable";
  return isa == Isa::avx2 ? "avx2" : "avx512";
}

bool has_bf16() { return kHasBf16Instructions && std::getenv("SHARDSEG_ISA") == nullptr; }

bool has_amx() {
  return has_bf16() &&
         (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_amx) == dnnl_cpu_isa_avx512_core_amx;
}

}  // namespace shardseg::kernels::cpu
