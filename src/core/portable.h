#pragma once

// Marks a function that host and device share. It is always inlined: CPU kernels are compiled once per
// instruction set, and the linker must never pick an AVX-512 copy of a shared function for an older CPU.
#ifdef __CUDACC__
#define SHARDSEG_HD __host__ __device__ __forceinline__
#else
#define SHARDSEG_HD inline __attribute__((always_inline))
#endif
