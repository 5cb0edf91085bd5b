#include <fmt/core.h>

#include "core/json.h"
#include "core/table.h"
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
  Json kernels;
  for (const auto& [name, kernel] : result.kernels) {
    kernels[name] = {{"calls", kernel.calls},
                     {"seconds", kernel.seconds},
                     {"bytes", kernel.bytes},
                     {"flops", kernel.flops}};
  }
  Json json{{"version", kFormatVersion},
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
            {"collectives", result.cost.messages},
            {"products", result.cost.products},
            {"config", parse_json(result.config.to_json(), "The config")},
            {"losses", result.losses},
            {"operations", result.operation_seconds},
            {"kernels", kernels}};
  if (result.loader) {
    json["loader"] = {{"threads", result.loader->threads},
                      {"samples_per_second", result.loader->samples_per_second},
                      {"uploaded_bytes", result.loader->uploaded_bytes},
                      {"waited_seconds", result.waited_seconds}};
  }
  return dump_json(json, 2);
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
  if (result.loader) {
    text += fmt::format(
        "\nloader: {:.0f} samples/s alone, on {} thread(s) a rank; a step uploads {} and waits {:.2f} ms",
        result.loader->samples_per_second, result.loader->threads,
        format_bytes(static_cast<uint64_t>(result.loader->uploaded_bytes)), 1e3 * result.waited_seconds);
  }
  if (result.ranks == 1) return text;
  return text + fmt::format("\n{} sent per step over {}, which all-reduces at {}/s",
                            format_bytes(result.cost.sent_bytes()), result.transport,
                            format_bytes(static_cast<uint64_t>(result.transport_bytes_per_second)));
}

std::string kernel_table(const BenchResult& result) {
  std::vector<std::pair<std::string, KernelTime>> kernels(result.kernels.begin(), result.kernels.end());
  std::ranges::sort(kernels, std::greater(), [](const auto& entry) { return entry.second.seconds; });
  std::vector<std::vector<std::string>> rows{{"kernel", "calls", "ms", "GB", "GB/s", "TFLOP/s"}};
  for (const auto& [name, kernel] : kernels) {
    const auto figure = [](double value) { return value > 0 ? fmt::format("{:.3f}", value) : "-"; };
    rows.push_back({name, std::to_string(kernel.calls), figure(1e3 * kernel.seconds),
                    figure(1e-9 * kernel.bytes), figure(1e-9 * kernel.bytes / kernel.seconds),
                    figure(1e-12 * kernel.flops / kernel.seconds)});
  }
  return format_table(rows);
}

}  // namespace shardseg::training
