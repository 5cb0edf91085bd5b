#include "data/sparse/mask.h"

#include <bit>

#include "core/fail.h"
#include "data/sparse/stored.h"
#include "io/blocks.h"
#include "io/geometry.h"

namespace shardseg::data {
namespace {

constexpr int64_t kMostHeld = int64_t{1} << 26;
constexpr double kSameDirection = 0.01;

/// The factor of a pyramid's level, whose size is rounded up or down. Powers of 2 go first.
int64_t whole_factor(int64_t fine, int64_t coarse) {
  const auto fits = [&](int64_t factor) {
    return fine / factor == coarse || ceil_div(fine, factor) == coarse;
  };
  const auto ratio = static_cast<uint64_t>(std::max<int64_t>(fine / coarse, 1));
  if (fine % coarse == 0) return fine / coarse;
  for (const uint64_t factor :
       {std::bit_ceil(ratio), std::bit_floor(ratio), 2 * std::bit_floor(ratio), ratio + 1, ratio}) {
    if (fits(static_cast<int64_t>(factor))) return static_cast<int64_t>(factor);
  }
  return 0;
}

/// Whether the two have their centres and their lengths within two of the mask's voxels.
bool cover_the_same(const io::VolumeInfo& mask, const io::VolumeInfo& image) {
  const io::Geometry own = image.geometry.unit == io::LengthUnit::unknown
                               ? mask.geometry
                               : io::in_unit(mask.geometry, image.geometry.unit);
  if (!own.spacing || !image.geometry.spacing || own.spacing == Double3{1, 1, 1}) return true;
  bool same = io::distance(own.origin, image.geometry.origin) <= 2 * io::distance(*own.spacing, {});
  for (int a = 0; a < 3; ++a) {
    const double length = (*image.geometry.spacing)[a] * static_cast<double>(image.shape[a]);
    same = same && std::abs(length / (*own.spacing)[a] - static_cast<double>(mask.shape[a])) <= 2;
  }
  return same;
}

}  // namespace

ImageMask::ImageMask(const fs::path& path, const fs::path& image_path, const io::VolumeInfo& image)
    : reader_(io::open_volume(path)), image_shape_(image.shape) {
  const io::VolumeInfo& info = reader_->info();
  if (info.channels != 1)
    refuse("{} has {} channels, and a mask has one. Save it in grey.", path.string(), info.channels);
  for (int a = 0; a < 3; ++a) {
    const auto& mine = info.geometry.direction;
    const auto& theirs = image.geometry.direction;
    if (info.shape[a] > image.shape[a] ||
        (mine && theirs && io::distance((*mine)[a], (*theirs)[a]) > kSameDirection)) {
      refuse(
          "The mask {} is finer than {}, or its axes run otherwise: the shapes are {} and {}. Save it with "
          "that image's axes, and no finer.",
          path.string(), image_path.string(), to_string(info.shape), to_string(image.shape));
    }
    factors_[a] = whole_factor(image.shape[a], info.shape[a]);
  }
  if (!cover_the_same(info, image)) {
    doubt_ = fmt::format(
        "By its header, the mask {} covers another extent than {}. It is stretched over the whole image all "
        "the same. Check that they belong together.",
        path.string(), image_path.string());
  }
  const Box whole = Box::of_size(info.shape);
  if (whole.voxels() > kMostHeld) {
    if (reader_->fill() == 0.F) stored_ = map_stored(*reader_, whole);
    return;
  }
  std::vector<bool> all(whole.voxels());
  for (const Box& box : io::reading_order(whole, 1, reader_->block_size())) {
    const std::vector<uint8_t> flags = read(box);
    const uint8_t* flag = flags.data();
    for_each_voxel(box, [&](const Int3& voxel) { all[offset_in(whole, voxel)] = *flag++ != 0; });
  }
  held_ = std::move(all);
}

int64_t ImageMask::own_index(int axis, int64_t index) const {
  const int64_t size = reader_->info().shape[axis];
  return factors_[axis] > 0 ? std::min(index / factors_[axis], size - 1)
                            : (2 * index + 1) * size / (2 * image_shape_[axis]);
}

Box ImageMask::own_box(const Box& box) const {
  if (box.empty()) return {};
  return {per_axis([&](int a) { return own_index(a, box.low[a]); }),
          per_axis([&](int a) { return own_index(a, box.high[a] - 1) + 1; })};
}

std::vector<uint8_t> ImageMask::read(const Box& own) {
  std::vector<uint8_t> flags(own.voxels());
  if (!held_.empty()) {
    const Box whole = Box::of_size(reader_->info().shape);
    uint8_t* flag = flags.data();
    for_each_voxel(own, [&](const Int3& voxel) { *flag++ = held_[offset_in(whole, voxel)] ? 1 : 0; });
  } else if (stored_.extent().empty() || stored_.any(own)) {
    std::vector<float> values(own.voxels());
    reader_->read(own, 0, values.data());
    std::ranges::transform(values, flags.begin(), [](float value) { return std::abs(value) > 0 ? 1 : 0; });
  }
  return flags;
}

bool ImageMask::any(const Box& box) {
  constexpr Int3 kPiece{8, 128, 128};
  const Box own = own_box(box);
  bool found = false;
  if (!stored_.extent().empty() && !stored_.any(own)) return false;
  io::for_each_block(own, kPiece, [&](const Int3& /*index*/, const Box& piece) {
    found = found || std::ranges::count(read(piece), 1) > 0;
  });
  return found;
}

void ImageMask::clear_outside(const Box& box, uint8_t* flags) {
  const Box own = own_box(box);
  const std::vector<uint8_t> inside = read(own);
  std::vector<int64_t> columns;
  for (int64_t w = box.low[2]; w < box.high[2]; ++w) columns.push_back(own_index(2, w) - own.low[2]);
  for_each_row(box, [&](int64_t d, int64_t h) {
    const uint8_t* row = &inside[offset_in(own, {own_index(0, d), own_index(1, h), own.low[2]})];
    for (const int64_t column : columns) *flags++ &= row[column];
  });
}

}  // namespace shardseg::data
