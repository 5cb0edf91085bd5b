#pragma once

#include "data/dataset/dataset.h"
#include "data/dataset/image_statistics.h"
#include "data/study/histogram.h"
#include "shardseg/group.h"

namespace shardseg::data {

struct LabelCount {
  int64_t value = 0;
  int64_t voxels = 0;
};

/// What one reading of a case's files shows.
struct CaseSurvey {
  std::vector<std::string> errors;  // With any, the rest may be incomplete.
  Int3 shape{};
  int64_t channels = 0;
  io::Geometry geometry;
  ImageStatistics image;
  std::vector<LabelCount> labels;  // By ascending value.
  uint64_t image_digest = 0;
  uint64_t label_digest = 0;

  template <class A>
  void fields(A& archive) {
    archive(errors, shape, channels, geometry, image, labels, image_digest, label_digest);
  }
};

/// Asks for the intensities under the labels, which CT normalisation needs.
struct ForegroundRule {
  bool wanted = false;
  int64_t background = 0;
  std::optional<int64_t> ignore;
};

struct Survey {
  std::vector<CaseSurvey> cases;      // As Dataset::cases.
  std::vector<Histogram> foreground;  // Per channel, if wanted.

  template <class A>
  void fields(A& archive) {
    archive(cases, foreground);
  }
};

/// Reads every voxel once, shared over the ranks. The result does not depend on their number. A bad file
/// becomes an error of its case.
Survey survey_dataset(const Dataset& dataset, const ForegroundRule& rule, const Group& world);

}  // namespace shardseg::data
