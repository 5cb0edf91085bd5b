#pragma once

// The instructions of sm_90a that the kernels use. Shared memory is addressed by number. A host compiler gets
// declarations only, which tests/gpu/simulated defines.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <span>
#include <type_traits>

namespace shardseg::kernels::hopper {

constexpr int kGroupThreads = 128;
/// A warpgroup multiplies 64 x 16 by 16 x 96, or by half of that. Sum 4 j + 2 i + e of a thread is that of
/// row 16 warp + 8 i + lane / 4 and column 8 j + 2 (lane % 4) + e.
constexpr int kColumns = 96;
constexpr int kThreadSums = kColumns / 2;
using Sums = float[kThreadSums];
using HalfSums = float[kThreadSums / 2];

/// A factor is made of cores: 8 words of 16 bytes in a row. The axis that is summed over runs either within
/// each word or across the words.
enum class Summed : uint8_t { within_words, across_words };

/// Describes a factor by the bytes from core to core along the summed axis, and along the other.
__device__ __forceinline__ uint64_t factor(uint32_t address, uint32_t summed_pitch, uint32_t other_pitch) {
  return uint64_t{other_pitch >> 4} << 32 | ((summed_pitch >> 4 << 16) + (address >> 4));
}

#ifdef __CUDACC__

__device__ __forceinline__ uint32_t shared_memory() {
  extern __shared__ uint4 words[];
  return static_cast<uint32_t>(__cvta_generic_to_shared(words));
}

/// Through a shuffle the compiler learns that it is uniform, as factors must be.
__device__ __forceinline__ int group_index() {
  return __shfl_sync(0xffffffff, threadIdx.x / kGroupThreads, 0);
}
__device__ __forceinline__ void group_barrier(int group) {
  asm volatile("bar.sync %0, %1;" ::"r"(group + 1), "n"(kGroupThreads) : "memory");
}

__device__ __forceinline__ void store_shared(uint32_t to, uint16_t value) {
  asm volatile("st.shared.b16 [%0], %1;" ::"r"(to), "h"(value) : "memory");
}

/// Starts to copy 16 bytes, or to write zeros.
__device__ __forceinline__ void start_copy(uint32_t to, const void* from, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0)
               : "memory");
}
__device__ __forceinline__ void end_copy_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }
/// Waits for all but this thread's last batches. After a barrier, products may read what it has written.
template <int kPending>
__device__ __forceinline__ void await_copies() {
  asm volatile("cp.async.wait_group %0;\n fence.proxy.async.shared::cta;" ::"n"(kPending) : "memory");
}

__device__ __forceinline__ void begin_product_batch() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
__device__ __forceinline__ void end_product_batch() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int kPending>
__device__ __forceinline__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving a use of the sums across this point, since it sees no product in flight.
template <int N>
__device__ __forceinline__ void pin(float (&sums)[N]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

#define SHARDSEG_FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SHARDSEG_TWELVE(i) SHARDSEG_FOUR(i), SHARDSEG_FOUR(i + 4), SHARDSEG_FOUR(i + 8)
#define SHARDSEG_FIRST_HALF                                                                              \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
  "%22, %23"
#define SHARDSEG_PRODUCT(type)                                                                        \
  if constexpr (N == kThreadSums) {                                                                   \
    asm volatile("wgmma.mma_async.sync.aligned.m64n96k16.f32." type "." type " {" SHARDSEG_FIRST_HALF \
                 ", %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39"   \
                 ", %40, %41, %42, %43, %44, %45, %46, %47}, %48, %49, 1, 1, 1, %50, %50;"            \
                 : SHARDSEG_TWELVE(0), SHARDSEG_TWELVE(12), SHARDSEG_TWELVE(24), SHARDSEG_TWELVE(36)  \
                 : "l"(rows), "l"(columns), "n"(static_cast<int>(kSummed)));                          \
  } else {                                                                                            \
    asm volatile("wgmma.mma_async.sync.aligned.m64n48k16.f32." type "." type " {" SHARDSEG_FIRST_HALF \
                 "}, %24, %25, 1, 1, 1, %26, %26;"                                                    \
                 : SHARDSEG_TWELVE(0), SHARDSEG_TWELVE(12)                                            \
                 : "l"(rows), "l"(columns), "n"(static_cast<int>(kSummed)));                          \
  }

template <class T, Summed kSummed, int N>
__device__ __forceinline__ void start_product(float (&sums)[N], uint64_t rows, uint64_t columns) {
  if constexpr (std::is_same_v<T, __half>) {
    SHARDSEG_PRODUCT("f16")
  } else {
    SHARDSEG_PRODUCT("bf16")
  }
}

#undef SHARDSEG_PRODUCT
#undef SHARDSEG_FIRST_HALF
#undef SHARDSEG_TWELVE
#undef SHARDSEG_FOUR

#else

uint32_t shared_memory();
int group_index();
void group_barrier(int group);
void store_shared(uint32_t to, uint16_t value);
void start_copy(uint32_t to, const void* from, bool exists);
void end_copy_batch();
void await_copies(size_t pending);
void start_product(std::span<float> sums, uint64_t rows, uint64_t columns, Summed summed, bool bf16);
void end_product_batch();
void await_products(size_t pending);
inline void begin_product_batch() {}
inline void pin(std::span<float> /*sums*/) {}

template <int kPending>
void await_copies() {
  await_copies(kPending);
}
template <int kPending>
void await_products() {
  await_products(kPending);
}
template <class T, Summed kSummed>
void start_product(std::span<float> sums, uint64_t rows, uint64_t columns) {
  start_product(sums, rows, columns, kSummed, std::is_same_v<T, __nv_bfloat16>);
}

#endif

}  // namespace shardseg::kernels::hopper
