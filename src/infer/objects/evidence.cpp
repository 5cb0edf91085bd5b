#include "infer/objects/evidence.h"

#include "io/blocks.h"

namespace shardseg::infer {
namespace {

/// A reader lasts for one block, since eight with a cache each would take more memory than the decoding.
std::vector<float> read_once(const std::filesystem::path& file, const Box& box, bool* holds_bytes = nullptr) {
  const io::BlockCache::Allowance nothing_more(0);
  const std::unique_ptr<io::VolumeReader> reader = io::open_volume(file);
  if (holds_bytes != nullptr) *holds_bytes = reader->info().type == io::SampleType::uint8;
  std::vector<float> values(box.voxels());
  reader->read(box, 0, values.data());
  return values;
}

std::vector<uint8_t> as_bytes(const std::vector<float>& values, bool are_bytes) {
  std::vector<uint8_t> bytes(values.size());
  std::ranges::transform(values, bytes.begin(), [&](float value) {
    return static_cast<uint8_t>(are_bytes ? value : to_byte(value));
  });
  return bytes;
}

}  // namespace

Evidence Evidence::in_memory(const Segmentation& result, const Box& region, bool instances) {
  const auto holds = [&result, region](const std::vector<Box>& boxes) {
    std::vector<bool> held;
    for (const Box& box : boxes) held.push_back(result.labels.classes.holds(box.shift(region.low)));
    return held;
  };
  const auto read = [&result, region, instances](const Box& box) {
    BlockEvidence block{box, result.labels.classes.read(box.shift(region.low))};
    for (int c = kernels::instance::kCore; instances && c < kernels::instance::kOutputs; ++c)
      block.outputs[c] = as_bytes(result.probabilities->read(box.shift(region.low), c), false);
    return block;
  };
  return {region.size(), instances, holds, read};
}

Evidence Evidence::in_files(const std::filesystem::path& classes,
                            const std::vector<std::filesystem::path>& outputs, const data::LabelSet& labels,
                            const Box& region) {
  const auto holds = [classes, region](std::vector<Box> boxes) {
    for (Box& box : boxes) box = box.shift(region.low);
    return io::open_volume(classes)->stores(boxes);
  };
  const auto read = [=](const Box& box) {
    BlockEvidence block{box, std::vector<int16_t>(box.voxels())};
    labels.to_classes(read_once(classes, box.shift(region.low)).data(), box.voxels(), block.classes.data(),
                      classes.string());
    for (size_t c = kernels::instance::kCore; c < outputs.size(); ++c) {
      bool are_bytes = false;
      const std::vector<float> values = read_once(outputs[c], box.shift(region.low), &are_bytes);
      block.outputs[c] = as_bytes(values, are_bytes);
    }
    return block;
  };
  return {region.size(), !outputs.empty(), holds, read};
}

}  // namespace shardseg::infer
