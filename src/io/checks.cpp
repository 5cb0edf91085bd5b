#include "io/checks.h"

#include <limits>

#include "core/stop.h"

namespace shardseg::io {

void refuse_damaged(const fs::path& path, const std::string& cause) {
  refuse("{} is damaged: {}. Copy or export it again.", path.string(), cause);
}

void refuse_unsupported(const fs::path& path, const std::string& feature) {
  refuse("{} has {}, which shardseg cannot read. Export it as a plain volume of integers or floats.",
         path.string(), feature);
}

void refuse_left_out(const fs::path& path, const std::string& what, const std::string& package) {
  refuse(
      "{} is {}, and this shardseg was built without the library for that. Install {}, and build it again.",
      path.string(), what, package);
}

int64_t capped_product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (a <= 0 || b <= 0) return 0;
  return __builtin_mul_overflow(a, b, &result) ? std::numeric_limits<int64_t>::max() : result;
}

void check_size(const fs::path& path, const VolumeInfo& info) {
  int64_t samples = info.channels;
  for (const int64_t length : info.shape) samples = capped_product(samples, length);
  const std::string size =
      fmt::format("the shape {} with {} channel(s)", shardseg::to_string(info.shape), info.channels);
  if (samples == 0) refuse_damaged(path, size + " holds no voxel");
  if (*std::max_element(info.shape.begin(), info.shape.end()) > kLongestAxis ||
      info.channels > kMostChannels || samples > kMostSamples) {
    refuse(
        "{} has {}, past the limits of {} voxels an axis, {} channels and 2^40 values. "
        "Check its header, or split the volume.",
        path.string(), size, kLongestAxis, kMostChannels);
  }
}

void check_block(const fs::path& path, int64_t bytes) {
  if (bytes <= 0) refuse_damaged(path, "its blocks hold no voxel");
  if (bytes > kLargestBlock) {
    refuse("{} is stored in blocks past the limit of 1 GiB. Save it with smaller chunks, tiles or strips.",
           path.string());
  }
}

void check_box(const fs::path& path, const VolumeInfo& info, const Box& box, int64_t channel) {
  stop_if_requested();  // Every read passes here.
  if (!Box::of_size(info.shape).contains(box) || channel < 0 || channel >= info.channels) {
    fail("The box {} of channel {} lies outside {}.", to_string(box), channel, path.string());
  }
}

}  // namespace shardseg::io
