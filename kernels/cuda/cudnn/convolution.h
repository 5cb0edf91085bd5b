#pragma once

#include <functional>

#include "kernels/cuda/cudnn/engines.h"
#include "kernels/cuda/cudnn/pieces.h"
#include "shardseg/device.h"

namespace shardseg::kernels::cudnn {

/// A convolution as one or more calls, each run by the engine that `choose` gives it.
std::unique_ptr<Convolution> make_convolution(Device& gpu, Handle& handle, const Call& whole,
                                              const std::function<Engine(const Call&)>& choose,
                                              int64_t max_call_elements = kMaxCallElements);

}  // namespace shardseg::kernels::cudnn
