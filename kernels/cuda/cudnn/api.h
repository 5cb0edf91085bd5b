#pragma once

#include <cudnn_graph.h>

#include <string>

#define SHARDSEG_CUDNN_FUNCTIONS(X) \
  X(cudnnGetVersion)                \
  X(cudnnGetCudartVersion)          \
  X(cudnnGetErrorString)            \
  X(cudnnGetLastErrorString)        \
  X(cudnnCreate)                    \
  X(cudnnDestroy)                   \
  X(cudnnSetStream)                 \
  X(cudnnBackendCreateDescriptor)   \
  X(cudnnBackendDestroyDescriptor)  \
  X(cudnnBackendSetAttribute)       \
  X(cudnnBackendGetAttribute)       \
  X(cudnnBackendFinalize)           \
  X(cudnnBackendExecute)

namespace shardseg::kernels::cudnn {

/// Every cuDNN function in use, with the type that cuDNN's header gives it.
struct Api {
#define SHARDSEG_DECLARE(name) decltype(&::name) name = nullptr;
  SHARDSEG_CUDNN_FUNCTIONS(SHARDSEG_DECLARE)
#undef SHARDSEG_DECLARE
  std::string path;
};

/// Loads the library on first use. Throws Error if it cannot.
Api& api();

/// The status, with cuDNN's own explanation of the call that has just failed.
std::string explain(cudnnStatus_t status);
/// Throws Error unless `status` is success. `doing` completes "cuDNN failed while ...".
void check(cudnnStatus_t status, const char* doing);

}  // namespace shardseg::kernels::cudnn
