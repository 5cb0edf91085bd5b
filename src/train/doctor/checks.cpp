#include "train/doctor/checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/stopwatch.h"
#include "core/text.h"
#include "dist/transport/mpi_communicator.h"
#include "kernels/cpu/cpu_device.h"
#include "train/doctor/short_run.h"

namespace shardseg::training {
namespace {

constexpr size_t kFloats = size_t{1} << 21;
constexpr size_t kBytes = kFloats * sizeof(float);
constexpr int kTimedRuns = 4;

/// Small whole numbers, whose sums are exact.
std::vector<float> pattern(int64_t factor) {
  std::vector<float> values(kFloats);
  for (size_t i = 0; i < kFloats; ++i)
    values[i] = static_cast<float>(factor * static_cast<int64_t>(i % 7 + 1));
  return values;
}

int64_t factor_of(int rank) { return rank % 100 + 1; }

/// `transfer` leaves its result in the second of two buffers, which both start as this rank's pattern.
CheckResult check_transfer(Runtime& runtime, const char* name, int64_t expected_factor, double bytes_sent,
                           const std::function<void(float*, float*)>& transfer) {
  Device& device = *runtime.device;
  const Memory memory = device.allocate(2 * kBytes);
  auto* first = reinterpret_cast<float*>(memory.get());
  float* second = first + kFloats;
  std::vector<float> values = pattern(factor_of(runtime.world.rank()));
  for (float* buffer : {first, second}) device.upload(buffer, values.data(), kBytes);
  transfer(first, second);
  device.synchronize();
  device.download(values.data(), second, kBytes);
  const std::vector<int> right =
      runtime.world.all_gather_value<int>(values == pattern(expected_factor) ? 1 : 0);

  const Stopwatch watch;
  for (int run = 0; run < kTimedRuns; ++run) transfer(first, second);
  device.synchronize();
  const std::vector<double> seconds = runtime.world.all_gather_value(watch.seconds() / kTimedRuns);

  const std::string title = fmt::format("{} over {}", name, runtime.communicator->transport());
  if (const auto wrong = std::find(right.begin(), right.end(), 0); wrong != right.end()) {
    return {false, title,
            fmt::format(
                "Rank {} received wrong numbers. Try NCCL_P2P_DISABLE=1 on GPUs, and have the links checked.",
                wrong - right.begin())};
  }
  const double rate = bytes_sent / *std::max_element(seconds.begin(), seconds.end());
  return {true, title, fmt::format("{}/s per rank", format_bytes(static_cast<uint64_t>(rate)))};
}

/// Relative, and infinite for NaN.
double difference(double found, double expected) {
  const double relative = std::abs(found - expected) / std::abs(expected);
  return std::isnan(relative) ? INFINITY : relative;
}

}  // namespace

CheckResult check_all_reduce(Runtime& runtime) {
  const int ranks = runtime.world.size();
  int64_t total = 0;
  for (int rank = 0; rank < ranks; ++rank) total += factor_of(rank);
  return check_transfer(
      runtime, "all-reduce", total, 2.0 * kBytes * (ranks - 1) / ranks,
      [&](float*, float* values) { runtime.communicator->all_reduce(values, kFloats, Stream::gradient); });
}

CheckResult check_halo(Runtime& runtime) {
  const int ranks = runtime.world.size();
  const int next = (runtime.world.rank() + 1) % ranks;
  const int previous = (runtime.world.rank() + ranks - 1) % ranks;
  return check_transfer(runtime, "halo", factor_of(previous), kBytes, [&](float* mine, float* theirs) {
    const Message send{next, mine, kBytes};
    const Message receive{previous, theirs, kBytes};
    runtime.communicator->exchange({&send, 1}, {&receive, 1}, Stream::halo);
  });
}

CheckResult check_steps(Runtime& runtime, const Config& base, DType precision) {
  Config config = short_run_config(base);
  config.hardware.precision = precision;
  const std::string name = fmt::format("training in {}", name_of(precision));
  const std::vector<kernels::StepRecord> found = short_run(runtime, config);
  if (config.hardware.device == DeviceKind::cpu) {
    const bool learns = found.back().loss < found.front().loss;
    return {learns, name,
            fmt::format("the loss goes from {:.3f} to {:.3f}{}", found.front().loss, found.back().loss,
                        learns ? "" : ". Try SHARDSEG_ISA=portable, and report it with this output.")};
  }

  config.hardware.device = DeviceKind::cpu;
  Runtime cpu{runtime.world, kernels::make_cpu_device()};
  cpu.communicator = dist::make_mpi_communicator(cpu.world, *cpu.device);
  const std::vector<kernels::StepRecord> expected = short_run(cpu, config);
  double worst = 0;
  for (size_t step = 0; step < found.size(); ++step) {
    worst = std::max({worst, difference(found[step].loss, expected[step].loss),
                      difference(found[step].grad_norm, expected[step].grad_norm)});
  }
  const std::vector<double> all = runtime.world.all_gather_value(worst);
  worst = *std::max_element(all.begin(), all.end());
  const bool exact = precision == DType::fp32 && !config.hardware.cuda.tf32;
  const bool agrees = worst <= (exact ? 2e-3 : 0.1);
  return {
      agrees, name,
      fmt::format(
          "losses and gradient norms differ from the CPU's by up to {:.1e}{}", worst,
          agrees ? "" : ". Try --set cuda.graphs=false or another cuDNN, and report it with this output.")};
}

}  // namespace shardseg::training
