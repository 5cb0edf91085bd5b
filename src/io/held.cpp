#include "io/held.h"

#include <cstring>
#include <map>
#include <mutex>

#include "core/stop.h"
#include "core/voxels.h"
#include "io/checks.h"
#include "io/geometry.h"
#include "io/samples.h"

namespace shardseg {

Array Array::in_memory(const std::string& type, const void* values, const Int3& shape, int64_t channels) {
  const int64_t bytes = io::sample_bytes(io::sample_type_named(type));
  const auto read = [=](const Box& box, int64_t channel, void* to) {
    const char* from = static_cast<const char*>(values) + channel * product(shape) * bytes;
    auto* next = static_cast<char*>(to);
    const int64_t row = box.size()[2] * bytes;
    for_each_row(box, [&](int64_t d, int64_t h) {
      std::memcpy(next, from + offset_in(Box::of_size(shape), {d, h, box.low[2]}) * bytes, row);
      next += row;
    });
  };
  return {type, shape, channels, read};
}

}  // namespace shardseg

namespace shardseg::io {
namespace {

constexpr std::string_view kHeldScheme = "array:/";

class ArrayReader : public VolumeReader {
 public:
  ArrayReader(Array array, const fs::path& path) : array_(std::move(array)) {
    info_ = {array_.shape, array_.channels, sample_type_named(array_.type), {array_.spacing}};
    info_.geometry.direction = array_.direction;
    if (array_.channels > 1) info_.extra_axis = ExtraAxis::channels;
    if (!array_.read || std::ranges::min(array_.shape) < 1 || std::ranges::min(array_.chunk) < 1 ||
        array_.channels < 1)
      refuse("{} has no voxels. Give it a shape, and a way to read it.", path.string());
    if (array_.spacing && !valid_spacing(*array_.spacing))
      refuse("{} has the spacing {}. Give three numbers above 0.", path.string(),
             lengths_text(*array_.spacing));
    check_size(path, info_);
  }

  const VolumeInfo& info() const override { return info_; }
  void read(const Box& box, int64_t channel, float* values) override { decode(box, channel, values); }
  void read_ids(const Box& box, int64_t channel, int64_t* ids) override { decode(box, channel, ids); }
  Int3 block_size() const override { return array_.chunk; }

 private:
  template <class T>
  void decode(const Box& box, int64_t channel, T* values) {
    if (box.empty()) return;
    stop_if_requested();
    const int64_t bytes = sample_bytes(info_.type);
    stored_.resize(box.voxels() * bytes);
    array_.read(box, channel, stored_.data());
    decode_samples({info_.type}, stored_.data(), bytes, box.voxels(), values);
  }

  Array array_;
  VolumeInfo info_;
  std::vector<char> stored_;
};

std::mutex held_mutex;
std::map<fs::path, Array> held_arrays;

}  // namespace

HeldArray::HeldArray(const Array& array, const std::string& name)
    : path_(fmt::format("{}{}", kHeldScheme, name)) {
  const ArrayReader checked(array, path_);
  const std::lock_guard lock(held_mutex);
  for (int copy = 2; !held_arrays.try_emplace(path_, array).second; ++copy)
    path_ = fmt::format("{}{}/{}", kHeldScheme, copy, name);
}

HeldArray::~HeldArray() {
  const std::lock_guard lock(held_mutex);
  held_arrays.erase(path_);
}

bool is_held(const fs::path& path) { return path.native().starts_with(kHeldScheme); }

std::unique_ptr<VolumeReader> open_held(const fs::path& path) {
  const std::lock_guard lock(held_mutex);
  const auto found = held_arrays.find(path);
  if (found == held_arrays.end())
    refuse("{} was an array in another program's memory. Save it, and name the file.", path.string());
  return std::make_unique<ArrayReader>(found->second, path);
}

SampleType sample_type_named(const std::string& name) {
  for (int number = 0; number <= static_cast<int>(SampleType::float64); ++number) {
    if (to_string(static_cast<SampleType>(number)) == name) return static_cast<SampleType>(number);
  }
  refuse("A volume cannot hold values of the type {}. Convert it to integers or floats.", name);
}

}  // namespace shardseg::io
