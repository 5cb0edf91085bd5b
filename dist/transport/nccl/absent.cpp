#include "core/fail.h"
#include "dist/transport/nccl/transport.h"
#include "kernels/cuda/gpus.h"

namespace shardseg::dist {

std::string describe_nccl() { fail("{}", kernels::survey_gpus().problem); }

std::vector<std::string> nccl_notes(const kernels::GpuInfo&, const CudaConfig&, int) { return {}; }

std::unique_ptr<Communicator> make_nccl_communicator(Device&, const Group&) {
  fail("{}", kernels::survey_gpus().problem);
}

}  // namespace shardseg::dist
