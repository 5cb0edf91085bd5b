#include "data/dataset/case_images.h"

#include <cmath>

#include "core/fail.h"
#include "io/geometry.h"

namespace shardseg::data {
namespace {

/// Headers hold floats or short decimals, so equal grids differ in the third or fourth digit.
constexpr double kSpacingTolerance = 2e-3;
constexpr double kDirectionTolerance = 5e-3;

}  // namespace

CaseImages::CaseImages(const CaseFiles& files) {
  if (!files.problem.empty()) refuse("{}", files.problem);
  for (const std::filesystem::path& path : files.images) {
    readers_.push_back(io::open_volume(path));
    require_same_grid(path, readers_.back()->info(), files.images[0], info());
    channels_ += readers_.back()->info().channels;
  }
}

void CaseImages::read(const Box& box, float* values) {
  for (const auto& reader : readers_) {
    for (int64_t c = 0; c < reader->info().channels; ++c, values += box.voxels())
      reader->read(box, c, values);
  }
}

void require_same_grid(const std::filesystem::path& path, const io::VolumeInfo& info,
                       const std::filesystem::path& other_path, const io::VolumeInfo& other) {
  const auto mismatch = [&](const std::string& what, const std::string& mine, const std::string& theirs) {
    refuse(
        "{} has the {} {}, but {} has {}. "
        "Resample it onto that grid, or copy the header if only that is wrong.",
        path.string(), what, mine, other_path.string(), theirs);
  };
  if (info.shape != other.shape) mismatch("shape", to_string(info.shape), to_string(other.shape));
  const io::Geometry& theirs = other.geometry;
  const io::Geometry mine =
      theirs.unit == io::LengthUnit::unknown ? info.geometry : io::in_unit(info.geometry, theirs.unit);
  // Tools that know no spacing write 1.
  const auto is_set = [](const io::Geometry& geometry) {
    return geometry.spacing && (geometry.direction || geometry.spacing != Double3{1, 1, 1});
  };
  if (!is_set(info.geometry) || !is_set(theirs)) return;
  const bool oriented = mine.direction && theirs.direction;
  for (int a = 0; a < 3; ++a) {
    if (info.shape[a] > 1 && std::abs((*mine.spacing)[a] / (*theirs.spacing)[a] - 1) > kSpacingTolerance) {
      mismatch("spacing", io::lengths_text(*info.geometry.spacing, info.geometry.unit),
               io::lengths_text(*theirs.spacing, theirs.unit));
    }
    if (oriented && io::distance((*mine.direction)[a], (*theirs.direction)[a]) > kDirectionTolerance) {
      mismatch(fmt::format("{} axis along", "DHW"[a]), io::lengths_text((*mine.direction)[a]),
               io::lengths_text((*theirs.direction)[a]));
    }
  }
  const double finest = *std::min_element(theirs.spacing->begin(), theirs.spacing->end());
  if (oriented && io::distance(mine.origin, theirs.origin) > finest / 2) {
    mismatch("origin", io::lengths_text(mine.origin, mine.unit),
             io::lengths_text(theirs.origin, theirs.unit));
  }
}

}  // namespace shardseg::data
