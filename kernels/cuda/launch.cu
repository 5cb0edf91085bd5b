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

/// A head's weights and sums need all the registers that a thread can have.
template <class Op>
constexpr int kLeastBlocks = std::is_base_of_v<NormBackward<HeadGradient>, Op> ? 1 : kLeastBlocksPerSm;

template <class V, class Op, class... Terms>
__device__ __forceinline__ void run_thread(const Op& op, Walk& walk, Terms&... terms) {
  if constexpr (Streaming<Op>) {
    if (walk.done()) return;
    const auto held = op.template hold<V>(walk.at);
    Site sites[Op::kInFlight];
    for (;;) {
#pragma unroll
      for (int i = 0; i < Op::kInFlight; ++i, walk.next()) sites[i] = walk.at;
      // Whole groups only, since a branch among the loads would hold the later ones back.
      if (sites[Op::kInFlight - 1].d >= op.domain.size[0]) break;
      decltype(op.template read<V>(walk.at, held)) read[Op::kInFlight];
#pragma unroll
      for (int i = 0; i < Op::kInFlight; ++i) read[i] = op.template read<V>(sites[i], held);
#pragma unroll
      for (int i = 0; i < Op::kInFlight; ++i) op(sites[i], held, read[i], terms...);
    }
    for (walk.at = sites[0]; !walk.done(); walk.next())
      op(walk.at, held, op.template read<V>(walk.at, held), terms...);
  } else {
    for (; !walk.done(); walk.next()) op.template operator()<V>(walk.at, terms...);
  }
}

template <class Op, class V>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks<Op>)
    map(const __grid_constant__ Op op, const __grid_constant__ Tiling tiling) {
  Walk walk(op.domain, tiling, V::kLanes, blockIdx.x, threadIdx.x);
  run_thread<V>(op, walk);
}

template <class V>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocksPerSm)
    map_list(const TransferList::Row* rows, int64_t count) {
  __shared__ uint64_t words[sizeof(TransferList::Row) / sizeof(uint64_t)];
  static_assert(sizeof(words) == sizeof(TransferList::Row) &&
                sizeof(words) <= kBlockThreads * sizeof(uint64_t));
  int64_t index = 0;
  while (index + 1 < count && rows[index + 1].first_block <= blockIdx.x) ++index;
  // From there its fields need no registers, and no store can change them.
  if (threadIdx.x < sizeof(words) / sizeof(uint64_t))
    memcpy(words + threadIdx.x, reinterpret_cast<const uint64_t*>(rows + index) + threadIdx.x,
           sizeof(uint64_t));
  __syncthreads();
  const auto& row = *reinterpret_cast<const TransferList::Row*>(words);
  Walk walk(row.part.domain, row.tiling, V::kLanes, blockIdx.x - row.first_block, threadIdx.x);
  run_thread<V>(row.part, walk);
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
template <class Op, class V>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks<Op>)
    reduce(const __grid_constant__ Op op, const __grid_constant__ Tiling tiling, float* partials) {
  constexpr int N = V::kLanes;
  V terms[Op::kTerms];
#pragma unroll
  for (int term = 0; term < Op::kTerms; ++term) terms[term] = 0.F;
  Walk walk(op.domain, tiling, N, blockIdx.x, threadIdx.x);
  run_thread<V>(op, walk, terms);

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

template <class Op>
constexpr int in_flight() {
  if constexpr (Streaming<Op>) return Op::kInFlight;
  return 1;
}

template <class V, class Op>
void launch_as(const Op& op, float* scratch, cudaStream_t stream) {
  if constexpr (std::is_same_v<Op, TransferList>) {
    start(map_list<V>, op.blocks, stream, op.rows, op.domain.samples);
  } else if constexpr (Reduction<Op>) {
    const Tiling tiling = reduction_tiling(op.domain, V::kLanes, Op::kTerms);
    const int64_t count = op.domain.samples * Op::kTerms * op.domain.channels;
    start(reduce<Op, V>, tiling.blocks, stream, op, tiling, tiling.parts == 1 ? op.sums : scratch);
    if (tiling.parts == 1) return;
    start(add_parts, ceil_div(count, kBlockWarps), stream, scratch, count, tiling.parts, op.sums);
  } else if (op.domain.elements() > 0) {
    const Tiling tiling = map_tiling(op.domain, V::kLanes, in_flight<Op>());
    start(map<Op, V>, tiling.blocks, stream, op, tiling);
  }
}

template <class Op>
void launch_typed(const Op& op, DType type, float* scratch, cudaStream_t stream) {
  if (type == DType::fp32) return launch_as<LaneVector<8, DType::fp32>>(op, scratch, stream);
  if (type == DType::fp16) return launch_as<LaneVector<8, DType::fp16>>(op, scratch, stream);
  launch_as<LaneVector<8, DType::bf16>>(op, scratch, stream);
}

template <class Op>
void launch_typed(const Op& op, std::optional<DType> type, float* scratch, cudaStream_t stream) {
  if (type) return launch_typed(op, *type, scratch, stream);
  launch_as<LaneVector<8>>(op, scratch, stream);
}

template <class Op>
concept Typed = requires(const Op& op) {
  op.only_type();
};

template <class Op>
void launch_vectors(const Op& op, float* scratch, cudaStream_t stream) {
  if constexpr (Typed<Op>) {
    launch_typed(op, op.only_type(), scratch, stream);
  } else {
    launch_as<LaneVector<8>>(op, scratch, stream);
  }
}

template <class Op>
void launch_op(const Op& op, float* scratch, cudaStream_t stream) {
  if (op.domain.samples == 0 || op.domain.channels == 0) return;
  if constexpr (Op::kLanes.most >= 8) {
    if (lane_count(Op::kLanes, op.domain.channels) == 8) return launch_vectors(op, scratch, stream);
  }
  if constexpr (Op::kLanes.least == 1) {
    launch_as<LaneVector<1>>(op, scratch, stream);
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
