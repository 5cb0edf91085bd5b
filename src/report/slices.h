#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "data/labels.h"
#include "infer/metrics/summary.h"
#include "io/png.h"
#include "io/volume.h"

namespace shardseg::report {

/// One plane of a case, seen four ways, in true proportions.
struct Slices {
  int64_t plane = 0;
  int64_t planes = 0;
  io::Picture image;
  io::Picture truth;
  io::Picture prediction;
  io::Picture errors;
};

constexpr io::Colour kMissedColour{64, 140, 255};
constexpr io::Colour kSpuriousColour{255, 64, 80};
constexpr io::Colour kConfusedColour{255, 220, 40};  // Also of a piece that is split off.
constexpr io::Colour kMergedColour{40, 220, 140};

/// Picks a plane that shows many structures and much of them. Its memory does not grow with the volume.
/// Throws InputError if a file cannot be read, or the three differ in shape. `labels` are the run's, by which
/// the truth is read.
Slices draw_slices(const std::filesystem::path& image, const infer::CaseScores& scores,
                   const std::vector<infer::Structure>& structures, std::optional<int64_t> ignore_label,
                   const data::LabelSet& labels = {});

/// What `draw_slices` does for instances. A predicted object has the colour of the true one that it stands
/// for. Splits and merges are those of the whole volume.
Slices draw_objects(io::VolumeReader& image, io::VolumeReader& truth, io::VolumeReader& prediction,
                    std::optional<int64_t> ignored);

/// Image, truth and prediction in a row.
io::Picture side_by_side(const Slices& slices);

}  // namespace shardseg::report
