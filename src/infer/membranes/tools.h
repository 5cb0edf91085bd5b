#pragma once

#include <filesystem>
#include <optional>

#include "shardseg/box.h"
#include "shardseg/group.h"

// Each makes one new volume of another, and returns its shape. None replaces a file. All throw InputError.
namespace shardseg::infer {

struct Rescaling {
  Double3 spacing{};
  std::optional<Double3> from;  // In place of the header's.
  bool smooths = true;
};

/// By Fourier cropping. Sides are made even, so the header gets the spacing that this really gives.
Int3 rescale_image(const std::filesystem::path& input, const std::filesystem::path& out,
                   const Rescaling& rescaling);
/// Takes labels of a rescaled image back to the grid of `like`, by nearest neighbours.
Int3 rescale_labels(const std::filesystem::path& input, const std::filesystem::path& out,
                    const std::filesystem::path& like);
/// The centre surface of all that is not 0. Collective.
Int3 skeletonize(const std::filesystem::path& input, const std::filesystem::path& out, const Group& world);

}  // namespace shardseg::infer
