#include <cstdio>

#include "dist/transport/nccl/api.h"
#include "kernels/cuda/cudnn/api.h"

/// Fails unless each function that was looked up by name is the one that the linker finds.
int main() {
  int wrong = 0;
#define SHARDSEG_COMPARE(name) \
  if (api.name != &::name) std::puts(#name " differs"), ++wrong;
  {
    const auto& api = shardseg::kernels::cudnn::api();
    SHARDSEG_CUDNN_FUNCTIONS(SHARDSEG_COMPARE)
  }
  const auto& api = shardseg::dist::nccl::api();
  SHARDSEG_NCCL_FUNCTIONS(SHARDSEG_COMPARE)
  return wrong;
}
