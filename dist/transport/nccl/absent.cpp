#include "core/fail.h"
#include "dist/transport/nccl/transport.h"
#include "kernels/cuda/gpus.h"

namespace shardseg {

std::string describe_nccl() { fail("{}", survey_gpus().problem); }

std::unique_ptr<Communicator> make_nccl_communicator(Device&, const Group&) {
  fail("{}", survey_gpus().problem);
}

}  // namespace shardseg
