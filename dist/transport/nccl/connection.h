#pragma once

#include "dist/transport/nccl/api.h"
#include "kernels/cuda/streams.h"
#include "shardseg/group.h"

namespace shardseg::dist::nccl {

/// Owns one of NCCL's communicators, and watches over it while the host waits for the GPU.
class Connection : public kernels::cuda::Transport {
 public:
  /// Collective.
  Connection(kernels::cuda::Streams& streams, const Group& group);
  ~Connection() override;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  ncclComm_t get() const { return comm_; }
  std::function<void()> watch() override;

 private:
  kernels::cuda::Streams& streams_;
  ncclComm_t comm_ = nullptr;
  bool broken_ = false;
};

}  // namespace shardseg::dist::nccl
