#pragma once

#include <deque>
#include <optional>

#include "kernels/cuda/cudnn/operation.h"

namespace shardseg::kernels::cudnn {

/// One of cuDNN's ways to run a call, ready to execute.
struct Engine {
  Descriptor plan;
  int64_t id = 0;    // cuDNN's number for it. Several settings of one engine share it.
  int64_t rank = 0;  // Its place in the heuristics' list, which is fixed for a GPU and a cuDNN version.
  bool tensor_cores = false;
  bool last_resort = false;  // Far slower than the others.
  size_t workspace_bytes = 0;
};

/// cuDNN's state for the current GPU.
class Handle {
 public:
  Handle();
  cudnnHandle_t get() const { return handle_.get(); }
  cudnnStatus_t execute(const Engine& engine, const ConvOperands& operands, cudaStream_t stream);

 private:
  std::shared_ptr<cudnnContext> handle_;
};

/// The deterministic engines that sum in fp32, best first. Each is prepared only when it is asked for.
class EngineList {
 public:
  EngineList(const Handle& handle, const Call& call, bool tf32);
  std::optional<Engine> next();
  std::optional<Engine> with_rank(int64_t rank);

 private:
  struct Candidate {
    Descriptor config;
    int64_t id;
    int64_t rank;
    bool tensor_cores;
    int tier;  // Lower is better.
  };

  void add_candidates(cudnnBackendHeurMode_t mode);
  void add_fallbacks();
  std::optional<Engine> prepare(const Candidate& candidate) const;

  cudnnHandle_t handle_;
  Descriptor graph_;
  bool fp32_;
  bool tf32_;
  size_t workspace_limit_;
  bool has_fallbacks_ = false;
  int64_t listed_ = 0;
  std::deque<Candidate> candidates_;
  std::deque<Engine> hungry_;  // Over the workspace limit.
};

}  // namespace shardseg::kernels::cudnn
