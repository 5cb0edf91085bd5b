#include <fmt/core.h>

#include "core/json.h"
#include "core/text.h"
#include "train/bench/bench.h"

namespace shardseg::training {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::array<const char*, exec::kActivityCount> kActivities{"compute", "halo", "norm", "loss",
                                                                    "gradient"};

double voxels_per_second(const BenchResult& result) {
  const Config& config = result.config;
  return static_cast<double>(product(config.data.patch) * config.data.batch * config.train.accumulate) /
         result.median_seconds();
}

}  // namespace

std::string bench_json(const BenchResult& result) {
  Json parts;
  for (int i = 0; i < exec::kActivityCount; ++i) parts[kActivities[i]] = result.activity_seconds[i];
  return dump_json({{"version", kFormatVersion},
                    {"device", result.device},
                    {"precision", name_of(*result.config.hardware.precision)},
                    {"transport", result.transport},
                    {"transport_bytes_per_second", result.transport_bytes_per_second},
                    {"ranks", result.ranks},
                    {"threads", result.threads},
                    {"shards", result.config.parallel.shards},
                    {"patch", result.config.data.patch},
                    {"batch", result.config.data.batch},
                    {"step_seconds", result.median_seconds()},
                    {"all_step_seconds", result.step_seconds},
                    {"parts", parts},
                    {"norm_transfer_seconds", result.norm_transfer_seconds},
                    {"voxels_per_second", voxels_per_second(result)},
                    {"peak_bytes", result.peak_bytes},
                    {"activation_bytes", result.cost.arena_bytes},
                    {"sent_bytes", result.cost.sent_bytes()},
                    {"launches", result.cost.launches},
                    {"products", result.cost.products},
                    {"config", Json::parse(result.config.to_json())},
                    {"losses", result.losses},
                    {"operations", result.operation_seconds}},
                   2);
}

std::string bench_table(const BenchResult& result, bool with_operations) {
  const double step = result.median_seconds();
  const auto [fastest, slowest] = std::minmax_element(result.step_seconds.begin(), result.step_seconds.end());
  const auto row = [&](const std::string& name, double seconds) {
    return fmt::format("{:9.2f} ms {:5.1f}%  {}\n", 1e3 * seconds, 100 * seconds / step, name);
  };
  std::string text =
      row(fmt::format("step (from {:.2f} to {:.2f} ms)", 1e3 * *fastest, 1e3 * *slowest), step);
  for (int i = 0; i < exec::kActivityCount; ++i) {
    text += row(fmt::format("  {}{}", kActivities[i], i == 0 ? "" : " traffic, exposed"),
                result.activity_seconds[i]);
  }
  if (with_operations) {
    for (const auto& [name, seconds] : result.operation_seconds) text += row("    " + name, seconds);
  }
  text +=
      fmt::format("{:.3g} voxels/s; {} peak memory per rank, {} of it activations", voxels_per_second(result),
                  format_bytes(result.peak_bytes), format_bytes(result.cost.arena_bytes));
  if (result.ranks == 1) return text;
  return text + fmt::format("\n{} sent per step over {}, which all-reduces at {}/s",
                            format_bytes(result.cost.sent_bytes()), result.transport,
                            format_bytes(static_cast<uint64_t>(result.transport_bytes_per_second)));
}

}  // namespace shardseg::training
