#include "data/training_data.h"

#include "core/digest.h"
#include "core/log.h"
#include "data/cache/cache_build.h"
#include "data/study/study.h"

namespace shardseg::data {

TrainingData::TrainingData(const fs::path& folder, Config& config, const Group& world,
                           const std::string& inherited_preprocessing) {
  const Study study = study_dataset(folder, config, world, Reading::if_changed, inherited_preprocessing);
  require_sound(study);
  fingerprint_ = study.fingerprint;
  preprocessing_ = study.preprocessing.to_json();
  cache_ = open_cache(study, config.data, world);
  cache_indices_ = study.split.training;

  Digest digest;
  digest.add(content_digest(study));
  class_voxels_.resize(labels().classes());
  for (const int64_t index : study.split.training) {
    training_.push_back(study.dataset.cases[index]);
    digest.add(index);
    for (int c = 0; c < labels().classes(); ++c) class_voxels_[c] += cache_->cases()[index].class_voxels[c];
  }
  digest_ = digest.text();
  for (const int64_t index : study.split.validation) validation_.push_back(study.dataset.cases[index]);

  inform("Data: {} training and {} validation case(s), by {}; {} channel(s), {} classes, median shape {}.",
         training_.size(), validation_.size(), study.split.origin, channels(), labels().classes(),
         to_string(fingerprint_.median_shape));
  for (const Region& region : labels().foreground()) {
    const auto count = [&](const std::vector<int64_t>& voxels) {
      return std::count_if(region.classes.begin(), region.classes.end(),
                           [&](int c) { return voxels[c] > 0; });
    };
    const auto has_it = [&](const CachedCase& cached) { return count(cached.class_voxels) > 0; };
    if (count(class_voxels_) == 0 && std::any_of(cache_->cases().begin(), cache_->cases().end(), has_it)) {
      warn("No training case holds '{}', so it cannot be learnt. Choose another split.", region.name);
    }
  }
}

}  // namespace shardseg::data
