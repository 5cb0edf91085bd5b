#pragma once

#include "data/labels.h"
#include "io/volume.h"

namespace shardseg::data {

/// The volume that labels belong to.
struct LabelledVolume {
  std::filesystem::path path;
  io::VolumeInfo info;
  bool is_prediction = false;  // Then it is to blame where the two differ.
  bool takes_a_box = false;    // Of labels, at its own place. Only that part may then be read.
};

/// A label file as one value per voxel, for training and scoring alike. Slicer's segments get the values that
/// `labels` has for their names, and its threshold makes a mask. Throws InputError.
std::unique_ptr<io::VolumeReader> open_labels(const std::filesystem::path& path, const LabelSet& labels);
/// The same on the grid of `volume`: turned if its axes are stored otherwise, and padded if Slicer cropped
/// it.
std::unique_ptr<io::VolumeReader> open_labels(const std::filesystem::path& path, const LabelSet& labels,
                                              const LabelledVolume& volume);

/// The value of the label that is called `name`, in any case of letters.
std::optional<int64_t> value_named(const LabelSet& labels, const std::string& name);
/// Slicer's "Segment_1", which says nothing.
bool is_default_name(const std::string& name);

}  // namespace shardseg::data
