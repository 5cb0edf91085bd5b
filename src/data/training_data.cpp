#include "data/training_data.h"

#include "core/digest.h"
#include "core/log.h"
#include "data/cache/cache_build.h"
#include "data/study/study.h"

namespace shardseg::data {

TrainingData::TrainingData(const Source& source, Config& config, const Group& world,
                           const std::string& inherited_preprocessing, bool resumes, const Outlook& outlook) {
  const Study study =
      study_dataset(source, config, world, Reading::if_changed, {inherited_preprocessing, resumes}, outlook);
  require_sound(study);
  fingerprint_ = study.fingerprint;
  preprocessing_ = study.preprocessing.to_json();
  mirror_partners_ = study.preprocessing.mirror_partners(labels().classes());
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
  validation_ = study.validation;
  validation_voxels_ = static_cast<double>(fingerprint_.voxels);
  for (const int64_t index : study.split.training)
    validation_voxels_ -= static_cast<double>(product(study.grids[index].shape));

  inform("Data: {} training and {} validation case(s), by {}; {} channel(s), {} classes, median shape {}.",
         training_.size(), validation_.size(), study.split.origin, channels(), labels().classes(),
         to_string(fingerprint_.median_shape));
  if (!study.dataset.members.empty()) inform("{}", study.dataset.members);
  std::vector<std::vector<int64_t>> resampled;
  for (const CachedCase& cached : cache_->cases()) resampled.push_back(cached.class_voxels);
  if (const std::string harm = resampling_harm(study, resampled); !harm.empty()) warn("{}", harm);
}

}  // namespace shardseg::data
