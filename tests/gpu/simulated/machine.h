#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "tests/support/stream_simulator.h"

// A program that is linked with this folder runs the whole CUDA back end without a GPU. It gets a strict
// double of the CUDA runtime, the launchers' own source on fibres, the real cuDNN's planning with a naive
// execution, and a strict double of NCCL.

namespace shardseg::simulated {

/// Each starts from the environment variable of its name, such as SIMULATED_GPUS.
struct Settings {
  Settings();

  std::string profile;      // A file of tests/gpu/profiles.
  int64_t gpus;             // On the machine.
  int64_t memory;           // Bytes on each.
  int64_t nccl;             // Its version.
  int64_t driver;           // The newest CUDA that it supports.
  std::string tally;        // A folder. Each rank adds a line to its file there whenever it launches a graph.
  std::string stuck_in;     // Plants a fault: rank 1 spins for ever in NCCL's `start` or first `transfer`.
  int64_t skipped_barrier;  // Plants a fault: each thread runs through its n-th __syncthreads, from 1.
  int64_t wrong_engines;    // Plants a fault: so many of the next engines to be tried give wrong results.
};

Settings& settings();
test::StreamSimulator& simulator();
std::string profile_json();

/// The index of the GPU in use.
int current_gpu();
int stream_index(cudaStream_t stream);
/// The number of the capture that the stream is in, or 0.
int capture_of(cudaStream_t stream);
bool is_pinned(const void* data, size_t bytes);

/// Memory that a library takes for itself, or with a negative size gives back. False if it does not fit.
bool reserve_for_library(int64_t bytes);
struct LibraryMemory {
  int64_t bytes = 0;
  int64_t unmeasured = 0;  // Taken since the free memory was last read.
};
LibraryMemory& library_memory();

/// Reports a breach of CUDA's rules, in words that cudaGetErrorString then gives.
cudaError_t breach(const std::string& what);
/// The same from running work. As on a GPU, the next wait returns it.
void fault(const std::string& what);
/// Fails if the stream is not a stream of ours, or should have joined a capture.
cudaError_t enqueue(cudaStream_t stream, test::StreamSimulator::Task task, bool collective = false);

}  // namespace shardseg::simulated
