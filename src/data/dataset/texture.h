#pragma once

#include "data/dataset/case_images.h"

namespace shardseg::data {

/// False also for 1 on all axes, which is what programs write when they know no better.
bool states_proportions(const io::Geometry& geometry);

/// The spacing that the voxels in the middle of `content` suggest, along the file's axes: 1, except on an
/// axis of thick slices. Neighbours across those differ as much as voxels do that lie so far apart within a
/// slice.
Double3 apparent_spacing(CaseImages& images, const Box& content);
/// The same from a piece of content, in a volume whose content has about that `size`.
Double3 apparent_spacing(CaseImages& images, const Box& content, const Int3& size);

/// The axis that is at least `ratio` times as coarse as both others, if any.
std::optional<int> thick_axis_of(const Double3& spacing, double ratio);

}  // namespace shardseg::data
