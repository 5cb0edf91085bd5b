#include "data/dataset/case_images.h"

#include <cmath>

#include "core/fail.h"
#include "data/dataset/sidecar.h"
#include "data/dataset/views.h"
#include "io/geometry.h"

namespace shardseg::data {
namespace {

/// Headers hold floats or short decimals, so equal grids differ in the third or fourth digit.
constexpr double kSpacingTolerance = 2e-3;
constexpr double kDirectionTolerance = 5e-3;

}  // namespace

CaseImages::CaseImages(const CaseFiles& files) : files_(files) {
  if (!files.problem.empty()) refuse("{}", files.problem);
  for (const std::filesystem::path& path : files.images) {
    std::unique_ptr<io::VolumeReader> reader = io::open_volume(path);
    if (readers_.empty()) whole_ = {path, reader->info(), false, files.part.has_value()};
    require_same_grid(path, reader->info(), whole_.path, whole_.info);
    channels_ += reader->info().channels;
    readers_.push_back(part_of(std::move(reader), files.part, path));
  }
  geometry_ = settled_geometry(files, info().geometry);
}

std::vector<std::pair<std::string, std::string>> CaseImages::doubts() const {
  std::vector<std::pair<std::string, std::string>> all;
  for (size_t i = 0; i < readers_.size(); ++i) {
    for (const io::Doubt& doubt : readers_[i]->info().doubts) all.emplace_back(files_.images[i], doubt.text);
  }
  const io::Geometry& header = info().geometry;
  if (contradicts(geometry_, header)) {
    all.emplace_back(whole_.path,
                     fmt::format("{} has the spacing {}, but the JSON file beside it gives {}, which "
                                 "counts. If the header is right, remove that file.",
                                 whole_.path.string(), io::lengths_text(*header.spacing, header.unit),
                                 io::lengths_text(*geometry_.spacing)));
  }
  return all;
}

std::unique_ptr<io::VolumeReader> CaseImages::open_labels(const LabelSet& labels) const {
  return part_of(data::open_labels(files_.label, labels, whole_), files_.part, files_.label);
}

std::string count_of(int64_t channels, io::ExtraAxis axis) {
  const bool plain = axis == io::ExtraAxis::unnamed || axis == io::ExtraAxis::channels;
  return fmt::format("{} {}", channels, plain ? "channel(s)" : to_string(axis));
}

void CaseImages::read(const Box& box, float* values) {
  for (const auto& reader : readers_) {
    for (int64_t c = 0; c < reader->info().channels; ++c, values += box.voxels())
      read_stored(*reader, box, c, values);
  }
}

void CaseImages::read_stored(io::VolumeReader& reader, const Box& box, int64_t channel, float* values) const {
  bool any_missing = false;
  if (stored_ && stored_->extent().contains(box))
    stored_->each_run(box, false, [&](const Box&) { any_missing = true; });
  if (!any_missing) return reader.read(box, channel, values);
  std::fill_n(values, box.voxels(), reader.fill().value());
  std::vector<float> held;
  stored_->each_run(box, true, [&](const Box& run) {
    const Box part = run.intersect(box);
    held.resize(part.voxels());
    reader.read(part, channel, held.data());
    for_each_row(part, [&](int64_t d, int64_t h) {
      const Int3 start{d, h, part.low[2]};
      std::copy_n(&held[offset_in(part, start)], part.size()[2], values + offset_in(box, start));
    });
  });
}

AllChannels::AllChannels(CaseImages& images) : readers_(images.readers_), info_(images.info()) {
  info_.channels = images.channels();
}

void AllChannels::read(const Box& box, int64_t channel, float* values) {
  auto reader = readers_.begin();
  for (; channel >= (*reader)->info().channels; ++reader) channel -= (*reader)->info().channels;
  (*reader)->read(box, channel, values);
}

std::optional<float> AllChannels::fill() const {
  const std::optional<float> first = readers_[0]->fill();
  const auto has_it = [&](const auto& reader) {
    const std::optional<float> own = reader->fill();
    return own && first && (own == first || (std::isnan(*own) && std::isnan(*first)));
  };
  return std::ranges::all_of(readers_, has_it) ? first : std::nullopt;
}

std::vector<bool> AllChannels::stores(const std::vector<Box>& boxes) {
  std::vector<bool> any(boxes.size());
  for (const auto& reader : readers_) {
    const std::vector<bool> own = reader->stores(boxes);
    for (size_t i = 0; i < own.size(); ++i) any[i] = any[i] || own[i];
  }
  return any;
}

void require_same_grid(const std::filesystem::path& path, const io::VolumeInfo& info,
                       const std::filesystem::path& other_path, const io::VolumeInfo& other) {
  // Copying a header would mirror or move voxels that lie rightly under their own.
  const auto mismatch = [&](const std::string& what, const std::string& mine, const std::string& theirs) {
    const std::optional<Placement> placement = place(other, info);
    refuse(
        "{} has the {} {}, but {} has {}. Check that they belong together, and resample it onto that grid{}.",
        path.string(), what, mine, other_path.string(), theirs,
        info.shape != other.shape ||
                (placement && placement->of(Box::of_size(other.shape)) == Box::of_size(info.shape))
            ? ""
            : ". Only if they already match voxel by voxel, give it that file's header");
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
