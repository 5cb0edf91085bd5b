#include <cudnn_version.h>

#include "core/fail.h"
#include "kernels/cuda/cudnn/descriptor.h"
#include "kernels/cuda/gpus.h"

namespace shardseg::kernels {

std::string cudnn_profile([[maybe_unused]] const GpuInfo& gpu) {
#if CUDNN_VERSION >= 90800
  if (cudnn::api().cudnnGetVersion() >= 90800) {
    constexpr int64_t kRoom = 1 << 16;
    cudnn::Descriptor properties(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    properties.set(CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, int32_t{gpu.index});
    std::vector<char> json =
        properties.finalize("reading the GPU's profile")
            .values<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, kRoom);
    return {json.begin(), std::find(json.begin(), json.end(), '\0')};
  }
#endif
  fail("A GPU's profile needs cuDNN 9.8 or newer, both to build and to run.");
}

}  // namespace shardseg::kernels
