#pragma once

#include <optional>
#include <vector>

#include "shardseg/box.h"

namespace shardseg::data {

struct Study;

/// A class in the typical case. Lengths are in the unit of `Fingerprint::spacing`, along the network's axes.
struct ClassShape {
  int number = 0;
  double volume = 0;
  Double3 centre{};  // From the centre of the case's foreground.
  Double3 wander{};  // How far that differs between cases.
  Double3 spread{};  // The deviation of its voxels' places.
  Double3 extent{};
  Double3 chord{};                  // The mean length of a straight cut through it. 0 if unknown.
  std::vector<double> intensities;  // Per channel, in deviations from the case's mean.
};

/// Needs the study's axes and spacing.
std::vector<ClassShape> class_shapes(const Study& study);

/// Classes that look alike and face each other across one axis, so that only their side tells them apart.
struct MirrorPairs {
  int axis = 0;
  std::vector<std::array<int64_t, 2>> classes;
  /// All pairs share one plane, and all other classes lie on it: a mirror image is a body like any other.
  bool complete = false;
};
std::optional<MirrorPairs> find_mirror_pairs(const std::vector<ClassShape>& shapes);

}  // namespace shardseg::data
