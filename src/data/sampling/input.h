#pragma once

#include "shardseg/config/data.h"
#include "shardseg/tensor.h"

namespace shardseg::exec {
class Recorder;
}

namespace shardseg::data {

/// The size of what a Sampler stages for `samples` samples of the box `owned`. Needs no data.
size_t input_staging_bytes(const DataConfig& config, int64_t channels, const Box& owned, int64_t samples);

/// Records the work that turns `staging`, by then in device memory, into `image` and `classes`. The image
/// gives the owned box, the samples and the unpadded channels. Classes are [sample][box], with kIgnoredClass
/// for padding and unlabelled voxels. For instances they are the codes of kernels/ops/instance_outputs.h.
/// Staging that is all zero is valid, and gives nothing but padding.
void record_input(exec::Recorder& recorder, const DataConfig& config, const std::byte* staging,
                  const Tensor& image, int16_t* classes);

/// Does the same at once, on the CPU and in host memory.
void compute_input(const DataConfig& config, const std::byte* staging, const Tensor& image, int16_t* classes);

}  // namespace shardseg::data
