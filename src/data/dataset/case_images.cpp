#include "data/dataset/case_images.h"

#include "core/fail.h"
#include "data/preprocess/case_grid.h"
#include "data/voxels.h"
#include "io/geometry.h"

namespace shardseg {
namespace {

constexpr int64_t kValuesPerRead = int64_t{1} << 22;
/// Headers hold floats or short decimals, so equal grids differ in the third or fourth digit.
constexpr double kSpacingTolerance = 2e-3;
constexpr double kDirectionTolerance = 5e-3;

double distance(const Double3& a, const Double3& b) {
  return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
}

}  // namespace

CaseImages::CaseImages(const CaseFiles& files) {
  if (!files.problem.empty()) refuse("{}", files.problem);
  for (const std::filesystem::path& path : files.images) {
    readers_.push_back(open_volume(path));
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

void require_same_grid(const std::filesystem::path& path, const VolumeInfo& info,
                       const std::filesystem::path& other_path, const VolumeInfo& other) {
  const auto mismatch = [&](const std::string& what, const std::string& mine, const std::string& theirs) {
    refuse(
        "{} has the {} {}, but {} has {}. Resample it onto that grid, or copy the header if only that is "
        "wrong.",
        path.string(), what, mine, other_path.string(), theirs);
  };
  if (info.shape != other.shape) mismatch("shape", to_string(info.shape), to_string(other.shape));
  const Geometry& theirs = other.geometry;
  const Geometry mine =
      theirs.unit == LengthUnit::unknown ? info.geometry : io::in_unit(info.geometry, theirs.unit);
  // Tools that know no spacing write 1.
  const auto is_set = [](const Geometry& geometry) {
    return geometry.spacing && (geometry.direction || geometry.spacing != Double3{1, 1, 1});
  };
  if (!is_set(info.geometry) || !is_set(theirs)) return;
  const bool oriented = mine.direction && theirs.direction;
  for (int a = 0; a < 3; ++a) {
    if (info.shape[a] > 1 && std::abs((*mine.spacing)[a] / (*theirs.spacing)[a] - 1) > kSpacingTolerance) {
      mismatch("spacing", spacing_text(*info.geometry.spacing, info.geometry.unit),
               spacing_text(*theirs.spacing, theirs.unit));
    }
    if (oriented && distance((*mine.direction)[a], (*theirs.direction)[a]) > kDirectionTolerance) {
      mismatch(fmt::format("{} axis along", "DHW"[a]), spacing_text((*mine.direction)[a], {}),
               spacing_text((*theirs.direction)[a], {}));
    }
  }
  const double finest = *std::min_element(theirs.spacing->begin(), theirs.spacing->end());
  if (oriented && distance(mine.origin, theirs.origin) > finest / 2) {
    mismatch("origin", spacing_text(mine.origin, mine.unit), spacing_text(theirs.origin, theirs.unit));
  }
}

std::vector<Box> reading_order(const Box& box, int64_t channels, const Int3& block) {
  if (box.empty()) return {};
  const int64_t room = std::max<int64_t>(kValuesPerRead / channels, 1);
  Int3 size = per_axis([&](int a) { return std::min(block[a], box.size()[a]); });
  for (int a = 0; a < 3; ++a) size[a] = std::clamp<int64_t>(room / (product(size) / size[a]), 1, size[a]);
  for (int a = 2; a >= 0; --a) size[a] = std::min(size[a] * (room / product(size)), box.size()[a]);
  std::vector<Box> boxes;
  for_each_voxel(Box::of_size(box.size()).coarsen(size), [&](const Int3& at) {
    boxes.push_back(Box::of_size({1, 1, 1}).shift(at).refine(size).shift(box.low).intersect(box));
  });
  return boxes;
}

}  // namespace shardseg
