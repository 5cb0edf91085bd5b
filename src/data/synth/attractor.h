#pragma once

#include <vector>

#include "data/synth/affine.h"
#include "data/synth/scene.h"

namespace shardseg::data::synth {

/// The fractal of an iterated function system: the set that equals the union of its images under the maps.
class Attractor {
 public:
  /// The maps must contract.
  explicit Attractor(std::vector<Affine> maps);

  /// Takes the attractor, seen through `view`, into the cube [0, 1)^3, which it then fills on every axis.
  Affine fit(const Affine& view = {}) const;

  /// Marks the voxels that the attractor, placed in the volume by `place`, passes through. It descends the
  /// tree of map compositions and prunes what misses the canvas, so it stores no point cloud.
  void draw(Canvas& canvas, const Affine& place) const;

 private:
  std::vector<Affine> maps_;
  std::vector<Double3> samples_;  // Points of the attractor.
  Double3 centre_{};              // With `radius_`, a ball around them.
  double radius_ = 0;
};

}  // namespace shardseg::data::synth
