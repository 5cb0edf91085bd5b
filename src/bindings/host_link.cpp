#include "bindings/host_link.h"

#include <bit>

#include "core/fail.h"

namespace shardseg::bindings {

Array HostLink::array(const Json& described) const {
  const auto* address = std::bit_cast<const void*>(described.value("address", uintptr_t{0}));
  Array array =
      Array::in_memory(described.at("type"), address, described.at("shape"), described.at("channels"));
  if (address == nullptr) {
    array.read = [read = read, number = described.at("number").get<int64_t>()](
                     const Box& box, int64_t channel, void* values) {
      const std::array corners{box.low[0], box.low[1], box.low[2], box.high[0], box.high[1], box.high[2]};
      if (read(number, corners.data(), channel, values) != 0) fail("An array could not be read.");
    };
  }
  array.chunk = described.value("chunk", array.chunk);
  if (described.contains("spacing")) array.spacing = described["spacing"].get<Double3>();
  if (described.contains("direction")) array.direction = described["direction"].get<std::array<Double3, 3>>();
  return array;
}

std::vector<LabelledArray> HostLink::cases(const Json& described) const {
  std::vector<LabelledArray> all;
  for (const Json& one : described)
    all.push_back({one.at("name"), array(one.at("image")), array(one.at("labels"))});
  return all;
}

}  // namespace shardseg::bindings
