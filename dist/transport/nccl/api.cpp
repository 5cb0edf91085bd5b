#include "dist/transport/nccl/api.h"

#include "core/fail.h"
#include "dist/transport/nccl/transport.h"
#include "kernels/cuda/shared_library.h"

static_assert(NCCL_VERSION_CODE >= NCCL_VERSION(2, 17, 0), "shardseg needs NCCL 2.17 or newer.");

namespace shardseg::dist::nccl {

Api& api() {
  static Api loaded = [] {
    kernels::cuda::SharedLibrary library("NCCL", "libnccl.so.2", SHARDSEG_NCCL_FOLDER);
    Api bound;
#define SHARDSEG_BIND(name) library.bind(bound.name, #name);
    SHARDSEG_NCCL_FUNCTIONS(SHARDSEG_BIND)
#undef SHARDSEG_BIND
    bound.path = library.path();
    return bound;
  }();
  return loaded;
}

int version() {
  int code = 0;
  check(api().ncclGetVersion(&code), "reading its version");
  return code;
}

void check(ncclResult_t result, const char* doing) {
  if (result == ncclSuccess) return;
  const std::string detail = api().ncclGetLastError(nullptr);
  fail(
      "NCCL failed while {}: {}{}. Run shardseg doctor under the same launcher, with NCCL_DEBUG=WARN. "
      "--set cuda.transport=staged does without NCCL.",
      doing, api().ncclGetErrorString(result), detail.empty() ? "" : " (" + detail + ")");
}

}  // namespace shardseg::dist::nccl

std::string shardseg::dist::describe_nccl() {
  const int code = nccl::version();
  return fmt::format("{}.{}.{} ({})", code / 10000, code / 100 % 100, code % 100, nccl::api().path);
}
