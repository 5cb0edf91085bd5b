#include "kernels/cpu/launch.h"

namespace shardseg::kernels::cpu {

void launch(const Kernel& kernel, Isa isa, double* scratch) {
  switch (isa) {
    case Isa::portable: return launch_portable(kernel, scratch);
    case Isa::avx2: return launch_avx2(kernel, scratch);
    case Isa::avx512: return launch_avx512(kernel, scratch);
  }
}

}  // namespace shardseg::kernels::cpu
