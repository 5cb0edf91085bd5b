#pragma once

#include <memory>

#include "data/dataset/case_files.h"
#include "data/dataset/source.h"
#include "data/study/fingerprint.h"
#include "shardseg/config.h"
#include "shardseg/group.h"

namespace shardseg::data {

class Cache;

/// A data set that has been checked, split, and preprocessed into the cache.
class TrainingData {
 public:
  /// Every rank of `world` calls this. It fills in the choices of preprocessing that `config` leaves open.
  /// `inherited_preprocessing` is empty, or that of the model that training starts from, or of the run that
  /// it `resumes`. Throws InputError.
  TrainingData(const Source& source, Config& config, const Group& world,
               const std::string& inherited_preprocessing = "", bool resumes = false,
               const Outlook& outlook = {});

  int64_t channels() const { return fingerprint_.channels; }
  const LabelSet& labels() const { return fingerprint_.labels; }
  const Fingerprint& fingerprint() const { return fingerprint_; }
  /// For Model::preprocessing.
  const std::string& preprocessing() const { return preprocessing_; }
  const std::vector<int>& mirror_partners() const { return mirror_partners_; }
  /// Over the training cases, on the network's grid.
  const std::vector<int64_t>& class_voxels() const { return class_voxels_; }
  const std::vector<CaseFiles>& training_cases() const { return training_; }
  const std::vector<CaseFiles>& validation_cases() const { return validation_; }
  /// Roughly, on the network's grid.
  double validation_voxels() const { return validation_voxels_; }
  /// Stands for the voxels, the preprocessing and the split, wherever the files lie.
  const std::string& digest() const { return digest_; }

  const Cache& cache() const { return *cache_; }
  /// Where the cache holds a training case.
  int64_t cache_index(int64_t training_case) const { return cache_indices_[training_case]; }

 private:
  Fingerprint fingerprint_;
  std::string preprocessing_;
  std::vector<int> mirror_partners_;
  std::vector<int64_t> class_voxels_;
  std::vector<CaseFiles> training_;
  std::vector<CaseFiles> validation_;
  double validation_voxels_ = 0;
  std::vector<int64_t> cache_indices_;
  std::string digest_;
  std::shared_ptr<const Cache> cache_;
};

}  // namespace shardseg::data
