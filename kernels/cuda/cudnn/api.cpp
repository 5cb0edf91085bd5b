#include "kernels/cuda/cudnn/api.h"

#include <array>

#include "core/fail.h"
#include "kernels/cuda/gpus.h"
#include "kernels/cuda/shared_library.h"

static_assert(CUDNN_MAJOR == 9, "shardseg needs cuDNN 9.");

namespace shardseg::kernels::cudnn {

Api& api() {
  static Api loaded = [] {
    cuda::SharedLibrary library("cuDNN 9", "libcudnn.so.9", SHARDSEG_CUDNN_FOLDER);
    Api bound;
#define SHARDSEG_BIND(name) library.bind(bound.name, #name);
    SHARDSEG_CUDNN_FUNCTIONS(SHARDSEG_BIND)
#undef SHARDSEG_BIND
    bound.path = library.path();
    return bound;
  }();
  return loaded;
}

std::string explain(cudnnStatus_t status) {
  std::array<char, 512> detail{};
  api().cudnnGetLastErrorString(detail.data(), detail.size());
  return std::string(api().cudnnGetErrorString(status)) + (detail[0] != 0 ? ", " : "") + detail.data();
}

void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  fail(
      "cuDNN failed while {} ({}). Check that cuDNN {} supports this GPU and driver. "
      "CUDNN_LOGLEVEL_DBG=2 with CUDNN_LOGDEST_DBG=stderr says more.",
      doing, explain(status), describe_cudnn());
}

}  // namespace shardseg::kernels::cudnn

std::string shardseg::kernels::describe_cudnn() {
  const cudnn::Api& api = cudnn::api();
  const size_t version = api.cudnnGetVersion();
  return fmt::format("{}.{}.{} for CUDA {} ({})", version / 10000, version / 100 % 100, version % 100,
                     api.cudnnGetCudartVersion() / 1000, api.path);
}
