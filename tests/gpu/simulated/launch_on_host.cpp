// The launchers' own source, compiled for the host.

// clang-format off
#include "tests/gpu/simulated/threads.h"
#include "kernels/cuda/launch.cu"
// clang-format on
