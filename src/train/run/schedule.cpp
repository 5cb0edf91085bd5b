#include "train/run/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shardseg::training {

double scheduled_rate(const OptimizerConfig& optimizer, int64_t done, int64_t total) {
  if (done < optimizer.warmup)
    return optimizer.lr * static_cast<double>(done + 1) / static_cast<double>(optimizer.warmup);
  const int64_t length = std::max(total, done + 1) - optimizer.warmup;
  const int64_t cycles = optimizer.schedule == Schedule::cosine_restarts ? optimizer.cycles : 1;
  const double progress =
      static_cast<double>((done - optimizer.warmup) * cycles % length) / static_cast<double>(length);
  if (optimizer.schedule == Schedule::constant) return optimizer.lr;
  if (optimizer.schedule == Schedule::poly) return optimizer.lr * std::pow(1 - progress, 0.9);
  return optimizer.lr * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace shardseg::training
