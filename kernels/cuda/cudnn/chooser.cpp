#include "kernels/cuda/cudnn/chooser.h"

#include <algorithm>

#include "core/fail.h"
#include "core/log.h"
#include "kernels/cuda/gpus.h"
#include "kernels/gpu_estimate.h"

namespace shardseg::kernels::cudnn {
namespace {

constexpr size_t kTimedEngines = 8;

}  // namespace

Chooser::Chooser(Device& device, Handle& handle, const CudaConfig& config, const std::string& gpu_name)
    : device_(device), handle_(handle), tf32_(config.tf32) {
  if (!config.autotune) return;
  timings_.emplace(config.cache, fmt::format("{} cudnn {} cuda {}{}", gpu_name, api().cudnnGetVersion(),
                                             api().cudnnGetCudartVersion(), tf32_ ? " tf32" : ""));
}

const Engine& Chooser::choose(const Call& call) {
  if (!chosen_.contains(call)) {
    Trial trial(device_, handle_, call);
    chosen_.emplace(call, timings_ ? fastest_engine(call, trial) : sound_engines(call, trial, 1).front());
  }
  return chosen_.at(call);
}

std::vector<Engine> Chooser::sound_engines(const Call& call, Trial& trial, size_t count) {
  std::vector<Engine> sound;
  std::string last_fault;
  EngineList list(handle_, call, tf32_);
  while (sound.size() < count) {
    const std::optional<Engine> engine = list.next();
    if (!engine) break;
    // Timing must not undo the memory plan, nor wait for a last resort.
    if (!sound.empty() && engine->workspace_bytes > engine_workspace_limit(call.shape)) continue;
    if (!sound.empty() && engine->last_resort) break;
    last_fault = trial.fault(*engine);
    if (last_fault.empty()) {
      sound.push_back(*engine);
    } else {
      warn("Dropping cuDNN's engine {} for {}: {}.", engine->id, to_string(call), last_fault);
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
  std::optional<Engine> engine = EngineList(handle_, call, tf32_).with_rank(*rank);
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
