#pragma once

#include <nccl.h>

#include <string>

#define SHARDSEG_NCCL_FUNCTIONS(X) \
  X(ncclGetVersion)                \
  X(ncclGetErrorString)            \
  X(ncclGetLastError)              \
  X(ncclGetUniqueId)               \
  X(ncclCommInitRankConfig)        \
  X(ncclCommDestroy)               \
  X(ncclCommGetAsyncError)         \
  X(ncclAllReduce)                 \
  X(ncclReduceScatter)             \
  X(ncclAllGather)                 \
  X(ncclBroadcast)                 \
  X(ncclSend)                      \
  X(ncclRecv)                      \
  X(ncclGroupStart)                \
  X(ncclGroupEnd)

namespace shardseg::dist::nccl {

/// Every NCCL function in use, with the type that NCCL's header gives it.
struct Api {
#define SHARDSEG_DECLARE(name) decltype(&::name) name = nullptr;
  SHARDSEG_NCCL_FUNCTIONS(SHARDSEG_DECLARE)
#undef SHARDSEG_DECLARE
  std::string path;
};

/// Loads the library on first use. Throws Error if it cannot.
Api& api();
/// Of the loaded library: 22809 for 2.28.9.
int version();
/// Throws Error unless `result` is success. `doing` completes "NCCL failed while ...".
void check(ncclResult_t result, const char* doing);

}  // namespace shardseg::dist::nccl
