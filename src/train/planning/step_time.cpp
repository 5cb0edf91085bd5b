#include "train/planning/step_time.h"

#include <cmath>

#include "core/fail.h"
#include "core/json_error.h"
#include "nn/graph/layout.h"

namespace shardseg::training {
namespace {

constexpr double kLaunchSeconds = 2e-6;
/// Where a convolution's operands would explain nearly all of its time, caches have held most of them.
constexpr double kLeastArithmeticShare = 0.5;

struct KernelTotals {
  double seconds = 0;
  double bytes = 0;
  double flops = 0;
};

/// Kernels without arithmetic show the memory's speed. What that leaves of the others' time is arithmetic.
void fit_device(const Json& bench, Speeds& speeds) {
  KernelTotals streaming;
  KernelTotals convolving;
  for (const Json& kernel : bench.at("kernels")) {
    if (kernel.at("bytes") == 0) continue;
    KernelTotals& totals = kernel.at("flops") > 0 ? convolving : streaming;
    totals.seconds += kernel.at("seconds").get<double>();
    totals.bytes += kernel.at("bytes").get<double>();
    totals.flops += kernel.at("flops").get<double>();
  }
  const double byte_seconds = std::min(streaming.seconds / streaming.bytes,
                                       (1 - kLeastArithmeticShare) * convolving.seconds / convolving.bytes);
  const double arithmetic =
      streaming.seconds + convolving.seconds - byte_seconds * (streaming.bytes + convolving.bytes);

  // Timing each command by itself slows a GPU down, so those times only divide up the real step's.
  const double step = bench.at("step_seconds");
  double parts = 0;
  for (const Json& part : bench.at("parts")) parts += part.get<double>();
  const double compute = step * bench.at("parts").at("compute").get<double>() / parts;
  const double launches = bench.at("launches");
  speeds.launch_seconds = std::min(kLaunchSeconds, compute / 2 / launches);
  const double scale =
      (compute - launches * speeds.launch_seconds) / (streaming.seconds + convolving.seconds);
  speeds.operations_per_second = convolving.flops / (scale * arithmetic);
  speeds.bytes_per_second = 1 / (scale * byte_seconds);
  if (bench.at("ranks") == 1) return;

  // Traffic that hides behind compute passes for a faster link, and waiting for a peer for latency.
  const double sent = bench.at("sent_bytes");
  const double traffic = step - compute;
  speeds.link_bytes_per_second =
      std::max(bench.at("transport_bytes_per_second").get<double>(), sent / traffic);
  speeds.message_seconds =
      std::max(0.0, traffic - sent / speeds.link_bytes_per_second) / bench.at("collectives").get<double>();
}

}  // namespace

StepTime::StepTime(const exec::ProgramCost& step, const Speeds& speeds)
    : arithmetic(2 * step.products / speeds.operations_per_second),
      memory(step.moved_bytes / speeds.bytes_per_second),
      launches(static_cast<double>(step.launches) * speeds.launch_seconds),
      traffic(static_cast<double>(step.sent_bytes()) / speeds.link_bytes_per_second +
              static_cast<double>(step.messages) * speeds.message_seconds) {}

Speeds assumed_speeds(const PlanTarget& target) {
  const nn::Cluster cluster = nn::Cluster::of(target.device, target.ranks_per_machine);
  const nn::Cluster::Link& link =
      target.ranks <= cluster.ranks_per_machine ? cluster.within : cluster.between;
  const bool on_gpu = target.device == DeviceKind::cuda;
  // The planner's pace for a GPU suits a modest one. A job request is for the kind that clusters have.
  return {on_gpu ? cluster.operations_per_second * target.pace / kGpuPace : target.pace,
          on_gpu ? cluster.bytes_per_second : target.pace / kOperationsPerByte, kLaunchSeconds,
          link.bytes_per_second, link.latency};
}

Speeds calibrated_speeds(const std::filesystem::path& bench, const PlanTarget& target, DType precision) {
  const Json json = read_json(bench);
  Speeds speeds = assumed_speeds(target);
  constexpr const char* kRemedy = "Write it with: shardseg bench CONFIG --json > FILE";
  try {
    const std::string device = json.at("config").at("device");
    const std::string its_precision = json.at("precision");
    const bool on_gpu = target.device == DeviceKind::cuda;
    if (device != (on_gpu ? "cuda" : "cpu") || its_precision != name_of(precision)) {
      refuse(
          "{0} was timed on another device or precision than this plan's. Add --set device={1} --set "
          "precision={2}, or run bench again.",
          bench.string(), device, its_precision);
    }
    fit_device(json, speeds);
    const double cores = on_gpu ? 1 : target.threads / json.at("threads").get<double>();
    speeds.operations_per_second *= cores;
    speeds.bytes_per_second *= cores;
    speeds.origin = "speeds timed on " + json.at("device").get<std::string>();
  } catch (const Json::exception& error) {
    refuse("{} is no result of bench: {}. {}", bench.string(), cause_of(error), kRemedy);
  }
  for (const double speed :
       {speeds.operations_per_second, speeds.bytes_per_second, speeds.link_bytes_per_second}) {
    if (!std::isfinite(speed + speeds.message_seconds) || speed <= 0)
      refuse("The times in {} give no speeds. {}", bench.string(), kRemedy);
  }
  return speeds;
}

}  // namespace shardseg::training
