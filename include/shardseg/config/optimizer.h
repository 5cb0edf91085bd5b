#pragma once

#include <cstdint>

namespace shardseg {

enum class OptimizerKind : uint8_t { sgd, adam, adamw };
enum class Schedule : uint8_t { constant, poly, cosine, cosine_restarts };

/// The sweep of `find-lr` and of `optimizer.lr: auto`.
struct SweepConfig {
  double from = 1e-6;
  double to = 10;
  int64_t steps = 100;
};

struct OptimizerConfig {
  OptimizerKind kind = OptimizerKind::adamw;
  double lr = 3e-3;
  bool auto_lr = false;
  double momentum = 0.99;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 3e-5;
  double clip = 12;  // 0 turns clipping off.
  Schedule schedule = Schedule::poly;
  int64_t warmup = 0;
  int64_t cycles = 4;
  SweepConfig sweep;
  double min_lr = 0;
  double cycle_growth = 1;   // Each cycle is so many times as long as the one before.
  int64_t cycle_epochs = 0;  // The first cycle's length, in place of `cycles`.
};

}  // namespace shardseg
