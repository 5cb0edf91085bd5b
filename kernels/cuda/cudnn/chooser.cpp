#include "kernels/cuda/cudnn/chooser.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "kernels/gpu_estimate.h"

namespace shardseg::kernels::cudnn {
namespace {

constexpr size_t kTimedEngines = 8;
/// Timings of earlier kernels no longer hold.
constexpr int kOwnKernelsVersion = 1;

}  // namespace

Chooser::Chooser(Device& device, Handle& handle, const CudaConfig& config, const GpuInfo& gpu)
    : device_(device), handle_(handle), gpu_(gpu), tf32_(config.tf32) {
  if (!config.autotune) return;
  timings_.emplace(config.cache,
                   fmt::format("{} cudnn {} cuda {} own {}{}", gpu.name, api().cudnnGetVersion(),
                               api().cudnnGetCudartVersion(), kOwnKernelsVersion, tf32_ ? " tf32" : ""));
}

const Engine& Chooser::choose(const Call& call) {
  if (!chosen_.contains(call)) {
    Trial trial(device_, handle_, call);
    chosen_.emplace(call, timings_ ? fastest_engine(call, trial) : sound_engines(call, trial, 1).front());
  }
  return chosen_.at(call);
}

std::optional<Engine> Chooser::own_engine(const Call& call) const {
  if (gpu_.capability != 90) return std::nullopt;
  const std::optional<hopper::Plan> plan =
      hopper::Plan::make(call.shape, call.direction, gpu_.multiprocessors);
  return plan && (timings_ || plan->likely_fastest()) ? std::optional(Engine::of(*plan)) : std::nullopt;
}

std::vector<Engine> Chooser::sound_engines(const Call& call, Trial& trial, size_t count) {
  std::vector<Engine> sound;
  std::string last_fault;
  EngineList list(handle_, call, tf32_);
  std::optional<Engine> own = own_engine(call);
  while (sound.size() < count) {
    const std::optional<Engine> engine = own ? std::exchange(own, std::nullopt) : list.next();
    if (!engine) break;
    // Timing must not undo the memory plan, nor wait for a last resort.
    if (!sound.empty() && engine->workspace_bytes > engine_workspace_limit(call.shape)) continue;
    if (!sound.empty() && engine->last_resort) break;
    last_fault = trial.fault(*engine);
    if (last_fault.empty()) {
      sound.push_back(*engine);
    } else {
      const std::string name =
          engine->is_own() ? "shardseg's kernel" : fmt::format("cuDNN's engine {}", engine->id);
      warn("Dropping {} for {}: {}.", name, to_string(call), last_fault);
    }
  }
  if (sound.empty()) {
    fail("cuDNN {} has no working engine for {}{}. Try another version of cuDNN, or another precision.",
         describe_cudnn(), to_string(call), last_fault.empty() ? "" : ". As for the last one, " + last_fault);
  }
  return sound;
}

std::optional<Engine> Chooser::cached_engine(const Call& call, Trial& trial) {
  const std::optional<int64_t> rank = timings_->find(call);
  if (!rank) return std::nullopt;
  std::optional<Engine> engine =
      *rank == Engine::kOwnRank ? own_engine(call) : EngineList(handle_, call, tf32_).with_rank(*rank);
  return engine && trial.fault(*engine).empty() ? engine : std::nullopt;
}

Engine Chooser::fastest_engine(const Call& call, Trial& trial) {
  if (const std::optional<Engine> engine = cached_engine(call, trial)) return *engine;
  const std::vector<Engine> engines = sound_engines(call, trial, kTimedEngines);
  std::vector<double> seconds;
  for (const Engine& engine : engines) seconds.push_back(trial.seconds(engine));
  const Engine& fastest = engines[std::min_element(seconds.begin(), seconds.end()) - seconds.begin()];
  if (timings_->settle(call, fastest.rank) == fastest.rank) return fastest;
  return cached_engine(call, trial).value_or(fastest);
}

}  // namespace shardseg::kernels::cudnn
