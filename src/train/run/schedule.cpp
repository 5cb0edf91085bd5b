#include "train/run/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shardseg::training {

namespace {

/// How far `time` is into its cycle, from 0 to 1. Cycles last `first`, `first * growth`, and so on.
double share_of_cycle(double time, double first, double growth) {
  if (growth == 1) return std::fmod(time, first) / first;
  // Rounding must not leave a cycle's first step in the cycle before.
  const double number = std::floor(std::log1p(time / first * (growth - 1)) / std::log(growth) + 1e-9);
  const double length = first * std::pow(growth, number);
  return std::max(0.0, (time - (length - first) / (growth - 1)) / length);
}

double progress_of(const OptimizerConfig& optimizer, int64_t done, int64_t length, int64_t epoch_steps) {
  const bool restarts = optimizer.schedule == Schedule::cosine_restarts;
  const double growth = optimizer.cycle_growth;
  if (restarts && optimizer.cycle_epochs > 0) {
    const int64_t epochs = done / epoch_steps;
    return share_of_cycle(static_cast<double>(epochs), static_cast<double>(optimizer.cycle_epochs), growth);
  }
  const int64_t cycles = restarts ? optimizer.cycles : 1;
  if (!restarts || growth == 1)
    return static_cast<double>(done * cycles % length) / static_cast<double>(length);
  const double first = static_cast<double>(length) * (growth - 1) / (std::pow(growth, cycles) - 1);
  return share_of_cycle(static_cast<double>(done), std::max(first, 1.0), growth);
}

}  // namespace

double scheduled_rate(const OptimizerConfig& optimizer, int64_t done, int64_t total, int64_t epoch_steps) {
  if (done < optimizer.warmup)
    return optimizer.lr * static_cast<double>(done + 1) / static_cast<double>(optimizer.warmup);
  if (optimizer.schedule == Schedule::constant) return optimizer.lr;
  const double progress = progress_of(optimizer, done - optimizer.warmup,
                                      std::max(total, done + 1) - optimizer.warmup, epoch_steps);
  const double least = std::min(optimizer.min_lr, optimizer.lr);
  const double span = optimizer.lr - least;
  if (optimizer.schedule == Schedule::poly) return least + span * std::pow(1 - progress, 0.9);
  return least + span * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace shardseg::training
