#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "infer/metrics/summary.h"
#include "io/png.h"

namespace shardseg::report {

/// One plane of a case, seen four ways, in true proportions.
struct Slices {
  int64_t plane = 0;
  int64_t planes = 0;
  Picture image;
  Picture truth;
  Picture prediction;
  Picture errors;
};

constexpr Colour kMissedColour{64, 140, 255};
constexpr Colour kSpuriousColour{255, 64, 80};
constexpr Colour kConfusedColour{255, 220, 40};

/// Picks a plane that shows many structures and much of them. Its memory does not grow with the volume.
/// Throws InputError if a file cannot be read, or the three differ in shape.
Slices draw_slices(const std::filesystem::path& image, const CaseScores& scores,
                   const std::vector<Structure>& structures, std::optional<int64_t> ignore_label);

/// Image, truth and prediction in a row.
Picture side_by_side(const Slices& slices);

}  // namespace shardseg::report
