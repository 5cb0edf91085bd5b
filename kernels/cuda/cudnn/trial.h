#pragma once

#include "kernels/cuda/cudnn/engines.h"
#include "kernels/cuda/streams.h"

namespace shardseg::kernels::cudnn {

/// Runs engines on random operands of a call's full size, since some go wrong only on large ones.
class Trial {
 public:
  Trial(Device& device, Handle& handle, const Call& call);

  /// Why the engine must not be used. Empty if sampled results agree with direct sums.
  std::string fault(const Engine& engine);
  double seconds(const Engine& engine);

 private:
  Tensor random_tensor(int64_t samples, const Int3& size, int64_t channels);
  cudnnStatus_t execute(const Engine& engine);

  Device& device_;
  Handle& handle_;
  Call call_;
  cudaStream_t stream_;
  std::vector<Memory> memory_;
  Tensor input_;
  Tensor weights_;
  Tensor output_;
  Memory workspace_;
  size_t workspace_bytes_ = 0;
};

}  // namespace shardseg::kernels::cudnn
