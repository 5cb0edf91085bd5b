#include "kernels/cuda/cudnn/engines.h"

#include <algorithm>
#include <utility>

#include "kernels/gpu_estimate.h"

namespace shardseg::kernels::cudnn {
namespace {

/// Above this tier, engines are so slow that any workspace is the lesser evil.
constexpr int kFastTier = 1;
/// More than any version of cuDNN has kinds of notes.
constexpr int64_t kNoteRoom = 32;

template <class Note>
bool has(const std::vector<Note>& notes, Note note) {
  return std::find(notes.begin(), notes.end(), note) != notes.end();
}

}  // namespace

Handle::Handle() {
  cudnnHandle_t handle = nullptr;
  check(api().cudnnCreate(&handle), "starting");
  // Destroying waits for the GPU, which may wait for peers that know nothing of this rank's exception.
  handle_.reset(handle, [](cudnnHandle_t owned) {
    if (std::uncaught_exceptions() == 0) api().cudnnDestroy(owned);
  });
}

cudnnStatus_t Handle::execute(const Engine& engine, const ConvOperands& operands, cudaStream_t stream) {
  // Every time, since cuDNN fits its internal streams to this one, which may be in a capture by now.
  check(api().cudnnSetStream(get(), stream), "choosing a stream");
  return api().cudnnBackendExecute(get(), engine.plan.get(), make_variant_pack(operands).get());
}

EngineList::EngineList(const Handle& handle, const Call& call, bool tf32)
    : handle_(handle.get()),
      graph_(make_operation_graph(handle_, call)),
      fp32_(call.shape.type == DType::fp32),
      tf32_(tf32),
      workspace_limit_(engine_workspace_limit(call.shape)) {
  add_candidates(CUDNN_HEUR_MODE_A);
}

/// This list can take seconds, but for true fp32 it may be the only one with engines free of tensor cores.
void EngineList::add_fallbacks() {
  if (!std::exchange(has_fallbacks_, true)) add_candidates(CUDNN_HEUR_MODE_FALLBACK);
}

void EngineList::add_candidates(cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (heuristics.try_finalize() != CUDNN_STATUS_SUCCESS) return;
  const int64_t count = heuristics.count_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS);
  for (const Descriptor& config :
       heuristics.descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
    const int64_t rank = listed_++;
    const Descriptor engine =
        config.descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const auto numerics = engine.values<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                     CUDNN_TYPE_NUMERICAL_NOTE, kNoteRoom);
    const auto behaviour = engine.values<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                                     CUDNN_TYPE_BEHAVIOR_NOTE, kNoteRoom);
    const bool tensor_cores = has(numerics, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    if (has(numerics, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ||
        has(numerics, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) ||
        has(numerics, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) || (fp32_ && tensor_cores && !tf32_)) {
      continue;
    }
    const int64_t id = engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
    // Compiling takes seconds for each shape. The precompiled engine 0 is a plain loop for any layout.
    const bool compiles = has(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
    int tier = compiles ? kFastTier : 0;
    if (!fp32_ && !tensor_cores) tier = kFastTier + 1;
    if (id == 0 && !compiles) tier = kFastTier + 2;
    candidates_.push_back({config, id, rank, tensor_cores, tier});
  }
  std::stable_sort(candidates_.begin(), candidates_.end(),
                   [](const Candidate& a, const Candidate& b) { return a.tier < b.tier; });
}

std::optional<Engine> EngineList::prepare(const Candidate& candidate) const {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, candidate.config)
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_);
  // The heuristics also list engines that turn out not to support the call.
  if (plan.try_finalize() != CUDNN_STATUS_SUCCESS) return std::nullopt;
  return Engine{plan,
                candidate.id,
                candidate.rank,
                candidate.tensor_cores,
                candidate.tier > kFastTier,
                static_cast<size_t>(plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))};
}

std::optional<Engine> EngineList::with_rank(int64_t rank) {
  if (rank >= listed_) add_fallbacks();
  for (const Candidate& candidate : candidates_) {
    if (candidate.rank == rank) return prepare(candidate);
  }
  return std::nullopt;
}

std::optional<Engine> EngineList::next() {
  for (;;) {
    if (candidates_.empty() || candidates_.front().tier > 0) add_fallbacks();
    if (candidates_.empty() || (!hungry_.empty() && candidates_.front().tier > kFastTier)) break;
    std::optional<Engine> engine = prepare(candidates_.front());
    candidates_.pop_front();
    if (!engine) continue;
    if (engine->workspace_bytes <= workspace_limit_) return engine;
    hungry_.push_back(*engine);
  }
  if (hungry_.empty()) return std::nullopt;
  const auto leanest = std::min_element(hungry_.begin(), hungry_.end(), [](const Engine& a, const Engine& b) {
    return a.workspace_bytes < b.workspace_bytes;
  });
  const Engine engine = *leanest;
  hungry_.erase(leanest);
  return engine;
}

}  // namespace shardseg::kernels::cudnn
