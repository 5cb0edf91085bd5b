#pragma once

#include "data/dataset/image_statistics.h"
#include "io/volume.h"

namespace shardseg::data {

/// What stands for a volume that is too large to measure.
struct ContentSample {
  ImageStatistics statistics;
  double stored_share = 1;  // Of the places that were tried.
  Box fullest;              // The largest piece of content that was met.

  template <class A>
  void fields(A& archive) {
    archive(statistics, statistics.sampled_voxels, stored_share, fullest);
  }
};

/// Reads boxes in an order that depends on the volume's shape and chunks alone, until enough of them have
/// shown more than one value.
ContentSample sample_content(io::VolumeReader& volume);

}  // namespace shardseg::data
