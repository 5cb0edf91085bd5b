#pragma once

#include <filesystem>

#include "train/step/stepper.h"

namespace shardseg::training {

struct Sweep {
  std::vector<double> lr;
  std::vector<double> loss;  // Smoothed.
  double suggested = 0;
};

/// Throws InputError.
void check_sweep(const SweepConfig& config);

/// Raises the rate exponentially from step to step, until the loss diverges. A step that overflows is tried
/// again at the same rate. Leaves the stepper as it found it. Collective.
Sweep sweep_rates(Stepper& stepper, const SweepConfig& config, const Group& world);

/// The rate halfway down the loss's descent, or a tenth of the rate at its bottom if that is less.
double suggest_rate(const std::vector<double>& lr, const std::vector<double>& loss);

/// Writes lr.json and lr.svg.
void write_sweep(const std::filesystem::path& folder, const Sweep& sweep);

}  // namespace shardseg::training
