// The keys that 3D Slicer adds to a segmentation.
#include "io/checks.h"
#include "io/fields.h"
#include "io/nrrd/header.h"

namespace shardseg::io::nrrd {

void read_segments(const Header& header, VolumeInfo& info) {
  const auto value_of = [&](const std::string& key) {
    const auto found = header.pairs.find(key);
    return found == header.pairs.end() ? "" : found->second;
  };
  for (int64_t index = 0;; ++index) {
    const auto field = [&](const char* name) { return value_of(fmt::format("Segment{}_{}", index, name)); };
    const std::string name = field("Name").empty() ? field("ID") : field("Name");
    if (name.empty()) break;
    // Before Slicer 4.11, each segment was a mask in a layer of its own.
    const Segment segment{name, parse_integer(field("LabelValue")).value_or(1),
                          parse_integer(field("Layer")).value_or(info.channels > 1 ? index : 0)};
    if (segment.layer < 0 || segment.layer >= info.channels) {
      refuse_damaged(header.path, fmt::format("its segment '{}' lies in layer {}, and it has {} layer(s)",
                                              name.substr(0, 80), segment.layer, info.channels));
    }
    info.segments.push_back(segment);
  }
  const std::vector<std::string> words = split(value_of("Segmentation_ReferenceImageExtentOffset"));
  if (words.size() != 3) return;
  info.extent_offset = per_axis([&](int axis) {
    return std::clamp(parse_integer(words[2 - axis]).value_or(0), -kLongestAxis, kLongestAxis);
  });
}

}  // namespace shardseg::io::nrrd
