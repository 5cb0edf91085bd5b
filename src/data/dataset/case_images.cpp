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

Box enclose(const Box& a, const Box& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {per_axis([&](int i) { return std::min(a.low[i], b.low[i]); }),
          per_axis([&](int i) { return std::max(a.high[i], b.high[i]); })};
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

void ChannelSums::add(const float* values, int64_t count) {
  ChannelSums part;
  for (int64_t i = 0; i < count; ++i) {
    const float value = values[i];
    if (!std::isfinite(value)) {
      ++part.not_finite;
      continue;
    }
    part.sum += value;
    part.squares += static_cast<double>(value) * value;
    part.min = std::min(part.min, value);
    part.max = std::max(part.max, value);
  }
  merge(part);
}

void ChannelSums::merge(const ChannelSums& other) {
  sum += other.sum;
  squares += other.squares;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  not_finite += other.not_finite;
}

double ChannelSums::mean(int64_t voxels) const {
  return sum / static_cast<double>(std::max<int64_t>(voxels - not_finite, 1));
}

double ChannelSums::deviation(int64_t voxels) const {
  const double mean_square = squares / static_cast<double>(std::max<int64_t>(voxels - not_finite, 1));
  return std::sqrt(std::max(mean_square - mean(voxels) * mean(voxels), 0.0));
}

void ImageStatistics::add(const Box& box, int64_t channel_count, const float* values) {
  channels.resize(channel_count);
  const int64_t width = box.size()[2];
  std::vector<uint8_t> filled(width);
  for (int64_t d = box.low[0]; d < box.high[0]; ++d) {
    for (int64_t h = box.low[1]; h < box.high[1]; ++h, values += width) {
      std::fill(filled.begin(), filled.end(), 0);
      for (int64_t c = 0; c < channel_count; ++c) {
        const float* row = values + c * box.voxels();
        channels[c].add(row, width);
        for (int64_t w = 0; w < width; ++w) filled[w] |= row[w] != 0 ? 1 : 0;
      }
      nonzero += std::count(filled.begin(), filled.end(), 1);
      const int64_t first = std::find(filled.begin(), filled.end(), 1) - filled.begin();
      const int64_t end = filled.rend() - std::find(filled.rbegin(), filled.rend(), 1);
      content = enclose(content, {{d, h, box.low[2] + first}, {d + 1, h + 1, box.low[2] + end}});
    }
  }
}

void ImageStatistics::merge(const ImageStatistics& other) {
  content = enclose(content, other.content);
  nonzero += other.nonzero;
  channels.resize(std::max(channels.size(), other.channels.size()));
  for (size_t c = 0; c < other.channels.size(); ++c) channels[c].merge(other.channels[c]);
}

}  // namespace shardseg
