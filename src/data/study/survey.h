#pragma once

#include "data/dataset/dataset.h"
#include "data/dataset/image_statistics.h"
#include "data/study/histogram.h"
#include "data/study/label_counts.h"
#include "shardseg/group.h"

namespace shardseg::data {

/// One of Slicer's segments.
struct FoundSegment {
  std::string name;
  int64_t value = 0;
  int64_t layer = 0;

  template <class A>
  void fields(A& archive) {
    archive(name, value, layer);
  }
};

/// A warning about one file.
struct Remark {
  std::string file;
  std::string text;

  template <class A>
  void fields(A& archive) {
    archive(file, text);
  }
};

/// What one reading of a case's files shows. A case without an image has only its labels read.
struct CaseSurvey {
  std::vector<std::string> errors;  // With any, the rest may be incomplete.
  std::vector<Remark> remarks;
  Int3 shape{};
  int64_t channels = 0;
  io::ExtraAxis extra_axis = io::ExtraAxis::unnamed;
  io::Geometry geometry;
  ImageStatistics image;
  std::vector<LabelCount> labels;  // By ascending value.
  std::vector<FoundSegment> segments;
  // Under the labels that are neither the rule's background nor ignored.
  std::vector<ChannelSums> foreground;
  int64_t foreground_voxels = 0;
  uint64_t image_digest = 0;
  uint64_t label_digest = 0;
  // Of the objects, for instances.
  uint64_t lowest_id = UINT64_MAX;
  uint64_t highest_id = 0;

  template <class A>
  void fields(A& archive) {
    archive(errors, remarks, shape, channels, extra_axis, geometry, image, labels, segments, foreground,
            foreground_voxels, image_digest, label_digest, lowest_id, highest_id);
  }
};

struct SurveyRule {
  LabelSet labels;  // What is known of them beforehand: without values, only the ignore label.
  int64_t background = 0;
  bool histograms = false;  // Of the intensities under the labels, which CT normalisation needs.
  bool profiles = false;    // Of the labels, by which a slab is chosen.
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
Survey survey_dataset(const Dataset& dataset, const SurveyRule& rule, const Group& world);

}  // namespace shardseg::data
