#include "train/planning/limits.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "nn/graph/network.h"

namespace shardseg::training {
namespace {

constexpr double kMostPatchVoxels = 0x1p36;
constexpr double kMostVoxelsPerRank = 0x1p33;
constexpr int64_t kMostSamplesPerRank = 1 << 14;
/// Up to here planning is quick, and its refusal names settings that would fit.
constexpr double kQuickVoxelsPerRank = 0x1p27;
/// The narrowest layer has 8 channels of 16 bits, and so has its gradient.
constexpr double kLeastBytesPerVoxel = 32;

}  // namespace

void require_feasible(const Config& config, int64_t channels, int ranks, size_t memory_bytes) {
  const Int3& patch = config.data.patch;
  double voxels = 1;
  for (const int64_t length : patch) voxels *= static_cast<double>(std::max<int64_t>(length, 1));
  if (voxels > kMostPatchVoxels) {
    refuse("data.patch is {}, past the limit of 4096^3 voxels. Choose a smaller one.", to_string(patch));
  }
  const int64_t batch = config.is_given("data.batch") ? config.data.batch : 1;
  const double per_rank = voxels * static_cast<double>(batch) / ranks;
  const double bytes = per_rank * (kLeastBytesPerVoxel + 2 * static_cast<double>(channels));
  const std::string step =
      fmt::format("data.patch {} with data.batch {} on {} rank(s)", to_string(patch), batch, ranks);
  constexpr const char* kRemedy =
      "Use a smaller patch, more ranks, or a smaller batch with train.accumulate.";
  if (per_rank > kMostVoxelsPerRank)
    refuse("{} is past the limit of 2048^3 voxels in a rank's memory. {}", step, kRemedy);
  if (batch > kMostSamplesPerRank * ranks)
    refuse("{} is past the limit of {} samples per rank. {}", step, kMostSamplesPerRank, kRemedy);
  // Building a network checks its size. A graph's also depends on the data, so it waits for those.
  if (!config.model.widths.empty()) nn::build_network(config.model, channels, 2);
  if (memory_bytes > 0 && per_rank > kQuickVoxelsPerRank && bytes > static_cast<double>(memory_bytes)) {
    refuse("Out of memory: {} needs over {} per rank with any network, and a rank has {}. {}", step,
           format_bytes(static_cast<uint64_t>(bytes)), format_bytes(memory_bytes), kRemedy);
  }
}

}  // namespace shardseg::training
