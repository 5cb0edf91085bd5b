// Compiled for sm_90a alone.

#include "kernels/cuda/check.h"
#include "kernels/cuda/hopper/convolve.cuh"
#include "kernels/cuda/hopper/correlate.cuh"

namespace shardseg::kernels::hopper {
namespace {

template <class Function, class... Arguments>
void start_blocks(Function* kernel, int blocks, int threads, int shared_bytes, cudaStream_t stream,
                  const Arguments&... arguments) {
  cuda::check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel),
                                   cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
              "asking for shared memory");
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  cuda::check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a convolution");
}

template <class T>
auto* correlation(bool doubled) {
  return doubled ? correlate<T, true> : correlate<T, false>;
}

}  // namespace

void launch(const Convolve& work, DType type, int blocks, cudaStream_t stream) {
  // Always the most, since a graph's earlier launches would be held to the last one's limit.
  start_blocks(type == DType::fp16 ? convolve<__half> : convolve<__nv_bfloat16>, blocks, kConvolveThreads,
               convolve_bytes(kMostSlices), stream, work, blocks / work.to_slices);
}

void launch(const Correlate& work, DType type, cudaStream_t stream) {
  start_blocks(
      type == DType::fp16 ? correlation<__half>(work.doubled) : correlation<__nv_bfloat16>(work.doubled),
      work.pairs * work.parts, kCorrelateThreads, kCorrelateBytes, stream, work);
  start_blocks(add_partials, work.pairs * (work.doubled ? 6 : 9) * kThreadSums, kGroupThreads, 0, stream,
               work);
}

}  // namespace shardseg::kernels::hopper
