// copy_volume FROM TO [TYPE]: copies a volume plane by plane, and prints what it read as JSON.
#include <fmt/ranges.h>

#include "io/volume.h"
#include "shardseg/error.h"

using namespace shardseg;

int main(int argc, char** argv) try {
  if (argc < 3) throw InputError("Usage: copy_volume FROM TO [TYPE]");
  const auto reader = io::open_volume(argv[1]);
  io::VolumeInfo info = reader->info();
  const auto& spacing = info.geometry.spacing;
  fmt::print(R"({{"dtype": "{}", "unit": "{}", "spacing": {}, "origin": [{}]}})", to_string(info.type),
             to_string(info.geometry.unit), spacing ? fmt::format("[{}]", fmt::join(*spacing, ", ")) : "null",
             fmt::join(info.geometry.origin, ", "));
  for (int type = 0; argc > 3 && type <= static_cast<int>(io::SampleType::float64); ++type) {
    if (to_string(static_cast<io::SampleType>(type)) == argv[3])
      info.type = static_cast<io::SampleType>(type);
  }
  const auto writer = io::create_volume(argv[2], info);
  std::vector<float> plane(info.shape[1] * info.shape[2]);
  for (int64_t channel = 0; channel < info.channels; ++channel) {
    for (int64_t d = 0; d < info.shape[0]; ++d) {
      reader->read(Box::of_size(info.shape).planes(d, d + 1), channel, plane.data());
      writer->append(plane.data(), info.shape[1]);
    }
  }
  writer->commit();
} catch (const Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
}
