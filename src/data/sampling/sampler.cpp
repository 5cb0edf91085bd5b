#include "data/sampling/sampler.h"

#include <mutex>
#include <numeric>
#include <span>

#include "data/sampling/augment.h"
#include "data/sampling/source_rows.h"

namespace shardseg::data {

/// The training case of each draw: one seeded shuffle after another.
class CaseOrder {
 public:
  CaseOrder(Random random, size_t cases) : random_(random.fork("shuffle")), order_(cases) {}

  int64_t operator[](int64_t draw) {
    const std::lock_guard lock(mutex_);
    const int64_t count = std::ssize(order_);
    if (draw / count != epoch_) {
      epoch_ = draw / count;
      std::iota(order_.begin(), order_.end(), 0);
      const Random shuffle = random_.fork(epoch_);
      for (int64_t i = count - 1; i > 0; --i) std::swap(order_[i], order_[shuffle.below(i, i + 1)]);
    }
    return order_[draw % count];
  }

 private:
  std::mutex mutex_;
  Random random_;
  std::vector<int64_t> order_;
  int64_t epoch_ = -1;
};

namespace {

int64_t voxels_of(const CachedCase& source, const std::vector<int>& classes) {
  int64_t voxels = 0;
  for (const int c : classes) voxels += source.class_voxels[c];
  return voxels;
}

}  // namespace

struct Sampler::State {
  void swap_sides(const StagedSample& sample, const StagedBatch& batch, int64_t voxels) const {
    const kernels::SamplePlan& plan = sample.plan();
    if (partners.empty() || !is_mirror_image(plan)) return;
    const auto swap = [&]<class Class>(Class* first) {
      for (Class& number : std::span(first, voxels)) {
        if (number != kIgnoredClass) number = static_cast<Class>(partners[static_cast<uint16_t>(number)]);
      }
    };
    std::byte* classes = batch.data + plan.classes_at;
    plan.class_bytes == 1 ? swap(reinterpret_cast<int8_t*>(classes))
                          : swap(reinterpret_cast<int16_t*>(classes));
  }

  /// The classes of which the crop is centred on one voxel. None lets it lie anywhere.
  std::vector<int> choose_target(const CachedCase& source, int64_t draw, Random chance) const {
    // Spread evenly over the draws, so that no run of batches goes without foreground.
    const auto due = [&](int64_t draws) {
      return std::floor(static_cast<double>(draws) * config.foreground);
    };
    if (due(draw + 1) > due(draw)) {
      // Each structure is as likely as any other, however small it is.
      std::vector<const Region*> present;
      for (const Region& region : foreground) {
        if (voxels_of(source, region.classes) > 0) present.push_back(&region);
      }
      if (!present.empty()) return present[chance.below(0, std::ssize(present))]->classes;
    }
    // Where labels are partial, a crop anywhere would often teach nothing.
    if (config.assume_background > 0 && chance.below(5, 2) == 0) return {};
    std::vector<int> all(source.class_voxels.size());
    std::iota(all.begin(), all.end(), 0);
    const int64_t labelled = voxels_of(source, all);
    return labelled > 0 && labelled < product(source.shape) ? all : std::vector<int>();
  }

  Int3 choose_corner(const CachedCase& source, int64_t draw) const {
    const Random chance = random.fork("crop").fork(draw);
    const std::vector<int> target = choose_target(source, draw, chance);
    const Int3 centre =
        target.empty() ? Int3{}
                       : data.cache().find_voxel(source, target, chance.below(1, voxels_of(source, target)));
    return per_axis([&](int a) {
      const int64_t room = source.shape[a] - config.patch[a];
      if (room < 0) return config.augment.enabled() ? -chance.below(2 + a, 1 - room) : room / 2;
      return target.empty() ? chance.below(2 + a, room + 1)
                            : std::clamp<int64_t>(centre[a] - config.patch[a] / 2, 0, room);
    });
  }

  const TrainingData& data;
  DataConfig config;
  Random random;
  kernels::StagingLayout layout;
  int64_t first_sample;
  int64_t samples;
  std::vector<Region> foreground = data.labels().foreground();
  std::vector<int> partners = data.mirror_partners();
  CaseOrder order{random, data.training_cases().size()};
};

Sampler::Sampler(const TrainingData& data, const Config& config, const Box& owned, int64_t first_sample,
                 int64_t samples)
    : state_(new State{data, config.data, Random(config.train.seed).fork("data"),
                       lay_out_staging(config.data, data.channels(), owned), first_sample, samples}) {}

Sampler::~Sampler() = default;

size_t Sampler::staging_bytes() const { return state_->samples * state_->layout.sample_bytes; }

size_t Sampler::fill(int64_t pass, std::byte* staging) const {
  State& state = *state_;
  if (state.layout.owned.empty()) return 0;
  StagedBatch batch{staging, state.samples * state.layout.header_bytes};
  for (int64_t n = 0; n < state.samples; ++n) {
    const int64_t draw = pass * state.config.batch + state.first_sample + n;
    const CachedCase& source = state.data.cache().cases()[state.data.cache_index(state.order[draw])];
    const StagedSample sample{staging + n * state.layout.header_bytes, state.layout};
    const Double3 bend =
        draw_augmentation(state.config, source, state.random.fork("augment").fork(draw), sample);
    const int64_t voxels =
        stage_source(state.data.cache(), source, state.choose_corner(source, draw), bend, sample, batch);
    state.swap_sides(sample, batch, voxels);
  }
  return batch.used;
}

std::vector<std::string> Sampler::case_names(int64_t pass) const {
  const std::vector<CaseFiles>& cases = state_->data.training_cases();
  std::vector<std::string> names;
  for (int64_t n = 0; n < state_->config.batch; ++n)
    names.push_back(cases[state_->order[pass * state_->config.batch + n]].name);
  return names;
}

}  // namespace shardseg::data
