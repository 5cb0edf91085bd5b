#include "infer/store/class_volume.h"

#include <unordered_map>

#include "core/fail.h"
#include "data/labels.h"
#include "infer/store/boxes.h"
#include "io/blocks.h"

namespace shardseg::infer {
namespace {

/// Whole blocks of a chunked file, since each read unpacks all that it touches.
Int3 reading_size(const io::VolumeReader& reader) {
  const Int3& shape = reader.info().shape;
  Int3 size = per_axis([&](int a) { return std::min(reader.block_size()[a], shape[a]); });
  if (size[0] == 1 && product(size) < kStripeVoxels) return stripe_size(shape, kStripeVoxels);
  size[2] *= std::max<int64_t>(kStripeVoxels / product(size), 1);
  return size;
}

}  // namespace

ClassVolume read_classes(io::VolumeReader& reader, const std::filesystem::path& file,
                         const std::filesystem::path& scratch, const std::vector<int64_t>& known,
                         const std::optional<Box>& part) {
  const io::VolumeInfo& info = reader.info();
  if (info.channels != 1) {
    refuse("{} has {} channels, and labels have one. Save one label per voxel.", file.string(),
           info.channels);
  }
  ClassVolume volume{known, {info.shape, 1, scratch}};
  std::unordered_map<int64_t, int16_t> numbers;
  for (const int64_t value : known) numbers.try_emplace(value, numbers.size());
  const auto class_of = [&](float value) {
    const std::optional<int64_t> label = data::whole_label(value);
    if (!label) {
      refuse("{} holds the value {}, which is no label. Give a segmentation with whole numbers.",
             file.string(), value);
    }
    const auto [entry, added] = numbers.try_emplace(*label, numbers.size());
    if (added) volume.values.push_back(entry->first);
    if (numbers.size() > data::kMostClasses) {
      refuse(
          "{} holds more than {} different values. Check that it is a segmentation, and not an image. If "
          "they are ids of objects, give evaluate --instances.",
          file.string(), data::kMostClasses);
    }
    return entry->second;
  };

  std::vector<float> values;
  std::vector<int16_t> classes;
  const auto read = [&](const Box& stripe) {
    values.resize(stripe.voxels());
    classes.resize(values.size());
    reader.read(stripe, 0, values.data());
    for (size_t i = 0; i < values.size(); ++i) {
      classes[i] = i > 0 && values[i] == values[i - 1] ? classes[i - 1] : class_of(values[i]);
    }
    volume.classes.add(stripe, classes.data());
  };
  const Box wanted = part.value_or(Box::of_size(info.shape)).intersect(Box::of_size(info.shape));
  std::vector<Box> boxes;
  io::for_each_block(wanted, reading_size(reader),
                     [&](const Int3& /*index*/, const Box& box) { boxes.push_back(box); });
  const std::vector<bool> stored = reader.stores(boxes);
  // What is not added reads as class 0.
  const bool skips = std::ranges::count(stored, false) > 0 && class_of(reader.fill().value()) == 0;
  for (size_t i = 0; i < boxes.size(); ++i) {
    if (stored[i] || !skips) for_each_stripe(boxes[i], kStripeVoxels, read);
  }
  return volume;
}

}  // namespace shardseg::infer
