// The two launchers, map and reduce, for every op of kernels/kernel.h.

#include "kernels/cuda/check.h"
#include "kernels/cuda/cudnn/trial_ops.h"
#include "kernels/cuda/lane_vector.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/tiling.h"
#include "kernels/kernel.h"

namespace shardseg::kernels::cuda {
namespace {

constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
constexpr unsigned kWholeWarp = 0xffffffff;
/// Left to itself, ptxas spills a few registers to fit one more block.
constexpr int kLeastBlocksPerSm = 2;
/// Several waves on the largest GPUs, so that the last and partial one costs little.
constexpr int64_t kMapBlocks = 8192;

template <class Op, int N>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocksPerSm)
    map(const __grid_constant__ Op op, const __grid_constant__ Tiling tiling) {
  for (Walk walk(op.domain, tiling, N, blockIdx.x, threadIdx.x); !walk.done(); walk.next()) {
    op.template operator()<LaneVector<N>>(walk.at);
  }
}

/// The sum over the threads of a warp that are a multiple of `spacing` apart. All 32 must call it.
template <class T>
__device__ __forceinline__ T warp_sum(T value, int spacing) {
  for (int distance = kWarpThreads / 2; distance >= spacing; distance /= 2) {
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  }
  return value;
}

/// Writes partials[sample][term][channel][part]. Threads without a site add zeros, and never leave early.
template <class Op, int N>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocksPerSm)
    reduce(const __grid_constant__ Op op, const __grid_constant__ Tiling tiling, float* partials) {
  using V = LaneVector<N>;
  V terms[Op::kTerms];
#pragma unroll
  for (int term = 0; term < Op::kTerms; ++term) terms[term] = 0.F;
  Walk walk(op.domain, tiling, N, blockIdx.x, threadIdx.x);
  for (; !walk.done(); walk.next()) op.template operator()<V>(walk.at, terms);

  __shared__ float by_warp[kBlockWarps][kWarpThreads * N];
  const int thread = threadIdx.x;
  const int column = thread % kWarpThreads;
  // In the second half, a thread sums one channel of the block's strip.
  const int64_t channel = walk.at.c - thread % tiling.columns * N + thread;
#pragma unroll
  for (int term = 0; term < Op::kTerms; ++term) {
    if (term > 0) __syncthreads();  // The previous term has been read.
#pragma unroll
    for (int lane = 0; lane < N; ++lane) {
      const float total = warp_sum(terms[term][lane], tiling.columns);
      if (column < tiling.columns) by_warp[thread / kWarpThreads][column * N + lane] = total;
    }
    __syncthreads();
    if (thread < tiling.columns * N && channel < op.domain.channels) {
      float total = 0;
      for (int warp = 0; warp < kBlockWarps; ++warp) total += by_warp[warp][thread];
      partials[((walk.at.n * Op::kTerms + term) * op.domain.channels + channel) * tiling.parts + walk.part] =
          total;
    }
  }
}

/// A warp for each sum.
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocksPerSm)
    add_parts(const float* partials, int64_t count, unsigned parts, float* sums) {
  const int64_t sum = int64_t{blockIdx.x} * kBlockWarps + threadIdx.x / kWarpThreads;
  if (sum >= count) return;  // Whole warps leave.
  double total = 0;
  for (unsigned part = threadIdx.x % kWarpThreads; part < parts; part += kWarpThreads) {
    total += partials[sum * parts + part];
  }
  total = warp_sum(total, 1);
  if (threadIdx.x % kWarpThreads == 0) sums[sum] = static_cast<float>(total);
}

template <class Function, class... Arguments>
void start(Function* kernel, unsigned blocks, cudaStream_t stream, const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(kBlockThreads);
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

template <int N, class Op>
void launch_lanes(const Op& op, float* scratch, cudaStream_t stream) {
  if constexpr (Reduction<Op>) {
    const Tiling tiling = reduction_tiling(op.domain, N, Op::kTerms);
    const int64_t count = op.domain.samples * Op::kTerms * op.domain.channels;
    start(reduce<Op, N>, tiling.blocks, stream, op, tiling, tiling.parts == 1 ? op.sums : scratch);
    if (tiling.parts == 1) return;
    start(add_parts, ceil_div(count, kBlockWarps), stream, scratch, count, tiling.parts, op.sums);
  } else if (op.domain.elements() > 0) {
    const Tiling tiling(op.domain, N, kMapBlocks, 1);
    start(map<Op, N>, tiling.blocks, stream, op, tiling);
  }
}

template <class Op>
void launch_op(const Op& op, float* scratch, cudaStream_t stream) {
  if (op.domain.samples == 0 || op.domain.channels == 0) return;
  if constexpr (Op::kLanes.most >= 8) {
    if (lane_count(Op::kLanes, op.domain.channels) == 8) return launch_lanes<8>(op, scratch, stream);
  }
  if constexpr (Op::kLanes.least == 1) {
    launch_lanes<1>(op, scratch, stream);
  } else {
    fail_on_channels(Op::kName, op.domain.channels);
  }
}

}  // namespace

void launch(const Kernel& kernel, float* scratch, cudaStream_t stream) {
  std::visit([&](const auto& op) { launch_op(op, scratch, stream); }, kernel.op);
}

void launch(const cudnn::RandomFill& op, cudaStream_t stream) { launch_op(op, nullptr, stream); }

void launch(const cudnn::SpotCheck& op, float* scratch, cudaStream_t stream) {
  launch_op(op, scratch, stream);
}

}  // namespace shardseg::kernels::cuda
