#include "train/planning/job_request.h"

#include "data/cache/cache_build.h"
#include "infer/validation.h"
#include "shardseg/error.h"
#include "train/planning/limits.h"
#include "train/step/batch_reader.h"

namespace shardseg::training {
namespace {

/// What the CUDA driver, cuDNN and NCCL take on the host. An allowance, not a measurement.
constexpr size_t kGpuHostBytes = size_t{2} << 30;
constexpr size_t kHeaderBytesPerTensor = 100;
constexpr int kMostRanksToSeek = 1 << 13;
/// A count with few divisors has no good layout, so one that does not fit says little of those just below.
constexpr int kMissesToStop = 3;

/// Tries rank counts with the least memory that the given keys allow, and the same model.
class RankSearch {
 public:
  RankSearch(Config config, const data::Fingerprint& data, const PlanTarget& target)
      : config_(std::move(config)), data_(data), target_(target) {
    if (!config_.is_given("parallel.shards")) config_.parallel.shards = {};
    if (!config_.is_given("parallel.gather_below")) config_.parallel.gather_below = 0;
    if (!config_.is_given("parallel.shard_optimizer")) config_.parallel.shard_optimizer.reset();
    if (!config_.is_given("train.keep_inputs")) config_.train.keep_inputs = false;
    if (!config_.is_given("train.recompute")) config_.train.recompute = true;
  }

  std::optional<int> with_given_shards() const {
    const int64_t shards = product(config_.parallel.shards);
    for (int64_t replicas = 1; replicas <= config_.data.batch && replicas * shards <= kMostRanksToSeek;
         ++replicas) {
      if (config_.data.batch % replicas == 0 && fits(static_cast<int>(replicas * shards)))
        return replicas * shards;
    }
    return std::nullopt;
  }

  std::optional<int> with_any_layout() const {
    int enough = 1;
    for (; !fits(enough); enough *= 2) {
      if (enough >= kMostRanksToSeek) return std::nullopt;
    }
    // Multiples of a high power of two come first, since they have the best layouts.
    for (int step = enough / 4; step >= 1; step /= 2) {
      if (fits(enough - step)) enough -= step;
    }
    for (int ranks = enough - 2; ranks >= std::max(enough - kMissesToStop, 2); --ranks) {
      if (fits(ranks)) enough = ranks;
    }
    return enough;
  }

 private:
  bool fits(int ranks) const {
    try {
      require_feasible(config_, data_.channels, ranks, target_.memory_bytes);
      return estimate_step(config_, data_.channels, data_.labels, ranks).peak_bytes() <= target_.memory_bytes;
    } catch (const InputError&) {
      return false;
    }
  }

  Config config_;
  const data::Fingerprint& data_;
  const PlanTarget& target_;
};

std::optional<size_t> validation_bytes(const Config& config, const data::Fingerprint& data,
                                       const data::Study* study, const PlanTarget& target,
                                       const StepEstimate& step) {
  if (study != nullptr ? study->validation.empty() : config.data.validation_share == 0) return std::nullopt;
  const nn::Model model{config.model,      config.loss.kind,
                        config.data.patch, data.channels,
                        data.labels,       study != nullptr ? study->preprocessing.to_json() : ""};
  // Only the activations make way for it.
  const size_t held = step.peak_bytes() - step.activation_bytes;
  return held + infer::least_validation_bytes(
                    config, model, study != nullptr ? study->validation : std::vector<data::CaseFiles>(),
                    target.ranks, std::max(target.memory_bytes, held) - held);
}

}  // namespace

JobRequest request_job(const Config& config, const data::Fingerprint& data, const data::Study* study,
                       const PlanTarget& target, const StepEstimate& step) {
  const StepSpec spec = StepSpec::of(config, data.channels, data.labels, target.ranks, 0);
  const size_t moments = config.optimizer.kind == OptimizerKind::sgd ? 1 : 2;
  JobRequest job{.parameters = spec.network.learned_count(), .checkpoint_bytes = config.to_json().size()};
  for (const nn::Parameter& parameter : spec.network.parameters) {
    const size_t copies = parameter.role == nn::Parameter::Role::learned ? 1 + moments : 1;
    job.checkpoint_bytes += copies * (parameter.count() * sizeof(float) + kHeaderBytesPerTensor);
  }

  // A checkpoint is downloaded whole, and then converted an array at a time.
  job.host_bytes = job.checkpoint_bytes + job.parameters * sizeof(float);
  job.host_bytes += target.device == DeviceKind::cuda
                        ? kGpuHostBytes + ReadAhead::most_pinned_bytes(spec.batch.bytes)
                        : step.peak_bytes();
  if (study != nullptr) job.cache_bytes = data::cache_bytes(*study);
  job.validation_bytes = validation_bytes(config, data, study, target, step);
  const RankSearch search(config, data, target);
  job.fewest_ranks =
      config.is_given("parallel.shards") ? search.with_given_shards() : search.with_any_layout();
  return job;
}

}  // namespace shardseg::training
