#include "infer/membranes/tools.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "data/dataset/label_reader.h"
#include "data/dataset/sidecar.h"
#include "dist/job/agree.h"
#include "infer/membranes/centre_surface.h"
#include "infer/membranes/fourier_resize.h"
#include "infer/metrics/scoring.h"
#include "infer/store/boxes.h"
#include "infer/store/class_volume.h"
#include "io/url.h"

namespace shardseg::infer {
namespace {

constexpr Int3 kSurfaceBlock{128, 128, 128};
/// More is a slip between nanometres and ångströms.
constexpr double kLargestFactor = 8;

/// Returns its folder, which also takes the scratch files.
fs::path prepare_new_volume(const fs::path& out) {
  if (io::is_url(out)) refuse("--out {} is remote. Give a file.", out.string());
  if (is_taken(out))
    refuse("{} exists, and is not replaced. Delete it, or choose another --out.", out.string());
  io::require_writable_ending(io::volume_ending(out).empty() ? out.extension().string()
                                                             : io::volume_ending(out));
  fs::path folder = spelt_out(out).parent_path();
  make_folder(folder);
  return folder;
}

std::unique_ptr<io::VolumeReader> voiced(std::unique_ptr<io::VolumeReader> reader) {
  for (const io::Doubt& doubt : reader->info().doubts) warn("{}", doubt.text);
  return reader;
}

std::unique_ptr<io::VolumeReader> open_ids(const fs::path& input) {
  return voiced(data::open_labels(input, data::labels_of_instances({})));
}

Int3 rescaled_shape(const Int3& shape, const Double3& from, const Double3& to, const fs::path& input) {
  return per_axis([&](int a) -> int64_t {
    const double factor = from[a] / to[a];
    if (shape[a] == 1 || factor == 1) return shape[a];
    if (!(factor < kLargestFactor && factor > 1 / kLargestFactor)) {
      refuse(
          "From {} to {} is a factor of {} or more. Check that --spacing is in the unit of {}, or go in two "
          "steps.",
          io::lengths_text(from), io::lengths_text(to), kLargestFactor, input.string());
    }
    return round_up(std::max<int64_t>(std::llrint(static_cast<double>(shape[a]) * factor), 1), 2);
  });
}

}  // namespace

Int3 rescale_image(const fs::path& input, const fs::path& out, const Rescaling& rescaling) {
  const std::unique_ptr<io::VolumeReader> reader = voiced(io::open_volume(input));
  const Int3 before = reader->info().shape;
  io::VolumeInfo info = reader->info();
  info.geometry = data::settled_geometry({"", {input}}, info.geometry);
  if (rescaling.from) info.geometry.spacing = rescaling.from;
  if (!info.geometry.spacing) refuse("{} states no spacing. Give it with --from.", input.string());
  info.type = io::SampleType::float32;
  info.shape = rescaled_shape(before, *info.geometry.spacing, rescaling.spacing, input);
  if (std::max(std::ranges::max(before), std::ranges::max(info.shape)) > kLongestFourierAxis) {
    refuse(
        "{} would go from {} to {}, and the limit is {} voxels a side. Let predict resample it, which has no "
        "limit.",
        input.string(), to_string(before), to_string(info.shape), kLongestFourierAxis);
  }
  for (int a = 0; a < 3; ++a)
    (*info.geometry.spacing)[a] *= static_cast<double>(before[a]) / static_cast<double>(info.shape[a]);
  const fs::path scratch = prepare_new_volume(out);
  const std::unique_ptr<io::VolumeWriter> writer = io::create_volume(out, info);
  for (int64_t channel = 0; channel < info.channels; ++channel)
    resize_by_fourier(*reader, channel, info.shape, rescaling.smooths && info.shape != before, scratch,
                      input.string(), *writer);
  writer->commit();
  return info.shape;
}

Int3 rescale_labels(const fs::path& input, const fs::path& out, const fs::path& like) {
  const std::unique_ptr<io::VolumeReader> reader = open_ids(input);
  const Int3 before = reader->info().shape;
  io::VolumeInfo info = io::open_volume(like)->info();
  info.channels = 1;
  std::vector<int64_t> plane(before[1] * before[2]);
  std::ranges::minmax_result<int64_t> range{0, 0};
  for (int64_t d = 0; d < before[0]; ++d) {
    reader->read_ids(Box::of_size(before).planes(d, d + 1), 0, plane.data());
    range = {std::min(range.min, std::ranges::min(plane)), std::max(range.max, std::ranges::max(plane))};
  }
  const int64_t highest = std::min(io::highest_id(out), int64_t{1} << 53);
  if (range.max > highest || range.min < -highest)
    refuse("{} holds ids past {}, which {} would round. Number them from 1.", input.string(), highest,
           out.string());
  info.type = io::label_type(out, range.min, range.max);
  prepare_new_volume(out);
  const std::unique_ptr<io::VolumeWriter> writer = io::create_volume(out, info);
  const auto nearest = [&](int a, int64_t i) {
    return std::min((2 * i * before[a] + info.shape[a]) / (2 * info.shape[a]), before[a] - 1);
  };
  std::vector<double> row(info.shape[2]);
  for_each_row(Box::of_size(info.shape), [&](int64_t d, int64_t h) {
    if (h == 0 && (d == 0 || nearest(0, d) != nearest(0, d - 1)))
      reader->read_ids(Box::of_size(before).planes(nearest(0, d), nearest(0, d) + 1), 0, plane.data());
    for (int64_t w = 0; w < info.shape[2]; ++w)
      row[w] = static_cast<double>(plane[nearest(1, h) * before[2] + nearest(2, w)]);
    writer->append(row.data(), 1);
  });
  writer->commit();
  return info.shape;
}

Int3 skeletonize(const fs::path& input, const fs::path& out, const Group& world) {
  const std::unique_ptr<io::VolumeReader> reader = open_ids(input);
  fs::path scratch;
  dist::agree(world, [&] { scratch = prepare_new_volume(out); });
  io::VolumeInfo info = reader->info();
  info.type = io::label_type(out, 0, 1);
  info.segments.clear();
  const Box whole = Box::of_size(info.shape);
  const Int3 reach{kCentreSurfaceReach, kCentreSurfaceReach, kCentreSurfaceReach};
  const Box share = share_to_score(info.shape, world);
  BoxStore<int16_t> surface(info.shape, 1, scratch);
  bool is_too_thick = false;
  dist::agree(world, [&] {
    const ClassVolume mask = read_classes(*reader, input, scratch, {0, 1}, share.grow(reach));
    for_each_block(share, kSurfaceBlock, [&](const Box& block) {
      stop_if_requested();
      if (!mask.classes.holds(block)) return;
      const Box around = block.grow(reach).intersect(whole);
      const CentreSurface found = find_centre_surface(around, mask.classes.read(around), block);
      is_too_thick = is_too_thick || found.is_too_thick;
      surface.add(block, found.voxels.data());
    });
  });
  if (dist::on_any_rank(world, is_too_thick)) {
    warn(
        "{} has parts that are {} voxels thick or more, and the skeleton is wrong there. It is meant for "
        "membranes.",
        input.string(), 2 * kDeepestCentre);
  }
  surface.gather(world);
  dist::agree(world, [&] {
    if (!world.is_root()) return;
    const std::unique_ptr<io::VolumeWriter> writer = io::create_volume(out, info);
    for_each_stripe(whole, kStripeVoxels, [&](const Box& stripe) {
      const std::vector<int16_t> voxels = surface.read(stripe);
      writer->append(std::vector<float>(voxels.begin(), voxels.end()).data(),
                     stripe.size()[0] * stripe.size()[1]);
    });
    writer->commit();
  });
  return info.shape;
}

}  // namespace shardseg::infer
