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
}

}  // namespace shardseg
