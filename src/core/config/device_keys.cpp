#include "core/config/keys.h"

namespace shardseg {

void declare_keys(Keys& keys, DeviceConfig& hardware) {
  keys.choice("device", hardware.device, {"auto", "cpu", "cuda"});
  std::optional<DType>& precision = hardware.precision;
  keys.choice(
      "precision", {"auto", "fp32", "fp16", "bf16"},
      [&precision] { return precision ? static_cast<size_t>(*precision) + 1 : 0; },
      [&precision](size_t index) {
        precision = index == 0 ? std::nullopt : std::optional(static_cast<DType>(index - 1));
      });

  CudaConfig& cuda = hardware.cuda;
  keys.choice("cuda.transport", cuda.transport, {"auto", "nccl", "staged"});
  keys.flag("cuda.graphs", cuda.graphs);
  keys.flag("cuda.tf32", cuda.tf32);
  keys.flag("cuda.autotune", cuda.autotune);
  keys.text("cuda.cache", cuda.cache);
  keys.integer("cuda.slab_bytes", cuda.slab_bytes, {1, 1e12});
}

void declare_keys(Keys& keys, CpuConfig& cpu) {
  keys.choice("cpu.convolution", cpu.convolution, {"auto", "direct", "winograd", "winograd4", "gathered"});
  keys.integer("cpu.slab_bytes", cpu.slab_bytes, {1, 1 << 30});
}

}  // namespace shardseg
