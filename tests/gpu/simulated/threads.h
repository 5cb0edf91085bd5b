#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>

#include "tests/gpu/simulated/machine.h"

// Lets a host compiler read a .cu file. Each CUDA thread is a fibre. A warp runs as far as it can before the
// next one starts, so a missing barrier shows. A shuffle or a barrier that not all threads reach is a fault.

namespace shardseg::simulated {

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& body);
uint64_t shuffle_xor(unsigned mask, uint64_t value, int distance);
void block_barrier();
/// Whether any word points at the host's memory, which would work here and crash a GPU.
bool holds_host_address(const void* argument, size_t bytes);

template <class Argument>
bool holds_host_address(Argument argument) {
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&argument);
  return holds_host_address(&argument, sizeof(argument));
#else
  return false;
#endif
}

}  // namespace shardseg::simulated

#undef __shared__
#undef __launch_bounds__
#undef __grid_constant__
#define __shared__ static
#define __launch_bounds__(...)
#define __grid_constant__

inline uint3 threadIdx;
inline uint3 blockIdx;

inline void __syncthreads() { shardseg::simulated::block_barrier(); }

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = shardseg::simulated::shuffle_xor(mask, bits, distance);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  namespace simulated = shardseg::simulated;
  static_assert(sizeof(std::tuple<Parameters...>) <= 4096, "A kernel's parameters are limited to 4 KB.");
  const unsigned blocks = config->gridDim.x;
  const unsigned threads = config->blockDim.x;
  if (blocks == 0 || blocks > INT32_MAX || threads > 1024)
    return simulated::breach("a launch has a bad size");
  if ((simulated::holds_host_address(arguments) || ...)) {
    return simulated::breach("a kernel's arguments point at the host's memory");
  }
  return simulated::enqueue(config->stream, [=] {
    simulated::run_grid(blocks, threads, [&] { kernel(arguments...); });
    return true;
  });
}
