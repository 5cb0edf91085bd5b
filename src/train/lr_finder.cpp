#include "train/lr_finder.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "core/progress.h"
#include "dist/job/agree.h"
#include "report/lr_plot.h"

namespace shardseg::training {
namespace {

constexpr int kFormatVersion = 1;
constexpr double kSmoothing = 0.8;
/// The loss has diverged once it is this many times its least, and above where it began.
constexpr double kDivergence = 2;
/// The first few losses are mostly noise.
constexpr size_t kSettling = 5;

}  // namespace

double suggest_rate(const std::vector<double>& lr, const std::vector<double>& loss) {
  const auto first = loss.begin() + static_cast<ptrdiff_t>(std::min(kSettling, loss.size() - 1));
  const auto bottom = std::min_element(first, loss.end());
  const double halfway = (*std::max_element(first, bottom + 1) + *bottom) / 2;
  const auto middle = std::find_if(first, bottom, [&](double value) { return value <= halfway; });
  return std::min(lr[middle - loss.begin()], lr[bottom - loss.begin()] / 10);
}

void check_sweep(const SweepConfig& config) {
  if (config.from >= config.to) {
    refuse("optimizer.sweep.from is {}, and must be below optimizer.sweep.to, {}.", config.from, config.to);
  }
}

Sweep sweep_rates(Stepper& stepper, const SweepConfig& config, const Group& world) {
  const auto stops = [&] { return dist::on_any_rank(world, stop_requested()); };
  const Snapshot start = stepper.snapshot();
  Progress progress("rate", config.steps);
  Sweep sweep;
  double average = 0;
  double least = INFINITY;
  for (int64_t done = 0; done < config.steps;) {
    const double rate =
        config.from *
        std::pow(config.to / config.from, static_cast<double>(done) / static_cast<double>(config.steps - 1));
    const std::vector<kernels::StepRecord> records = stepper.run({{static_cast<float>(rate)}}, stops);
    if (records.empty() || stops()) throw Stopped();
    const kernels::StepRecord& record = records[0];
    if (record.failures > 0) break;
    if (record.skipped != 0) continue;
    average = kSmoothing * average + (1 - kSmoothing) * record.loss;
    const double smoothed = average / (1 - std::pow(kSmoothing, ++done));
    sweep.lr.push_back(rate);
    sweep.loss.push_back(smoothed);
    progress.update(done, fmt::format("lr {:.2g}  loss {:.4f}", rate, smoothed));
    if (sweep.loss.size() <= kSettling) continue;
    least = std::min(least, smoothed);
    if (smoothed > kDivergence * least && smoothed > sweep.loss[kSettling]) break;
  }
  if (sweep.lr.empty()) {
    fail("The sweep's first step is not finite, beginning with {}. Check the data, or use precision=bf16.",
         stepper.first_non_finite());
  }
  sweep.suggested = suggest_rate(sweep.lr, sweep.loss);
  stepper.restore(start);
  return sweep;
}

void write_sweep(const fs::path& folder, const Sweep& sweep) {
  fs::remove(folder / "lr.svg");  // Or it might outlast the sweep that it shows.
  write_json(
      folder / "lr.json",
      {{"version", kFormatVersion}, {"lr", sweep.lr}, {"loss", sweep.loss}, {"suggested", sweep.suggested}});
  write_file(folder / "lr.svg", report::lr_plot(sweep.lr, sweep.loss, sweep.suggested));
}

}  // namespace shardseg::training
