#include <gtest/gtest.h>
#include <cmath>
#include <numeric>

#include "kernels/kernel.h"
#include "tests/kernels/op_suite.h"
#include "train/step/optimizer.h"

namespace shardseg::test {
namespace {

constexpr float kRate = 0.125F;

/// A flat buffer of 128 learned values and 64 running ones.
class Updates {
 public:
  Updates(Device& device, OptimizerKind kind) : device_(device) {
    spec.config.hardware.precision = DType::fp16;
    spec.config.optimizer = {.kind = kind, .momentum = 0.9, .weight_decay = 0.05, .clip = 9};
    spec.config.train.loss_scale = {.initial = 8, .interval = 2, .min = 4, .max = 16};
    spec.network.learned_size = spec.network.running_offset = 128;
    spec.network.size = 192;
    spec.buckets.front.count = spec.network.learned_size;
    block_ = to_device(device, std::vector<uint8_t>(training::StepBuffers::bytes(spec)));
    put(buffers().state, std::vector{training::initial_state(spec)});
    put(buffers().input, std::vector<kernels::StepInput>{{kRate}});
  }

  training::StepBuffers buffers() const { return {spec, block_.get()}; }
  template <class T>
  void put(T* to, const std::vector<T>& values) {
    device_.upload(to, values.data(), values.size() * sizeof(T));
  }
  void put(float* to, const Values& values, double factor) {
    std::vector<float> scaled(values.size());
    for (size_t i = 0; i < values.size(); ++i) scaled[i] = static_cast<float>(values[i] * factor);
    put(to, scaled);
  }
  template <class T>
  std::vector<T> get(const T* from, size_t count = 1) {
    std::vector<T> values(count);
    device_.download(values.data(), from, count * sizeof(T));
    return values;
  }

  training::StepSpec spec;

 private:
  Device& device_;
  Memory block_;
};

struct NaiveOptimizer {
  OptimizerConfig config;
  Values weights = random_values(128, 1);
  Values first = Values(128);
  Values second = Values(128);
  int accepted = 0;

  double step(const Values& gradients) {
    const double norm =
        std::sqrt(std::inner_product(gradients.begin(), gradients.end(), gradients.begin(), 0.0));
    ++accepted;
    for (size_t i = 0; i < weights.size(); ++i) {
      double g = gradients[i] * std::min(1.0, config.clip / (norm + 1e-6));
      if (config.kind == OptimizerKind::adamw) {
        weights[i] *= 1 - kRate * config.weight_decay;
      } else {
        g += config.weight_decay * weights[i];
      }
      if (config.kind == OptimizerKind::sgd) {
        first[i] = config.momentum * first[i] + g;
        weights[i] -= kRate * (g + config.momentum * first[i]);
        continue;
      }
      first[i] = 0.9 * first[i] + 0.1 * g;
      second[i] = 0.999 * second[i] + 0.001 * g * g;
      weights[i] -= kRate * first[i] / (1 - std::pow(0.9, accepted)) /
                    (std::sqrt(second[i] / (1 - std::pow(0.999, accepted))) + 1e-8);
    }
    return norm;
  }
};

TEST_P(OpTest, OptimizersUnscaleClipAndSkipTogetherWithTheLossScale) {
  // Growth, the cap, backoff, the floor, and a failure at the floor.
  const std::vector<bool> overflows{false, false, false, false, true, true, true, false, false, false};
  const std::vector<float> scales{8, 8, 16, 16, 16, 8, 4, 4, 4, 8};
  for (const OptimizerKind kind : {OptimizerKind::sgd, OptimizerKind::adam, OptimizerKind::adamw}) {
    Updates updates(device(), kind);
    const training::StepBuffers buffers = updates.buffers();
    NaiveOptimizer naive{updates.spec.config.optimizer};
    updates.put(buffers.parameters, naive.weights, 1);
    float running = 0;
    for (size_t step = 0; step < scales.size(); ++step) {
      Values gradients = random_values(128, 10 + step, DType::fp32, 0, step % 2 == 0 ? 0.5 : 2);
      if (overflows[step]) gradients[77] = step % 2 == 0 ? INFINITY : NAN;
      updates.put(buffers.gradients, gradients, scales[step]);
      updates.put(buffers.pending_statistics, Values(64, 1), static_cast<double>(step));
      run([&](exec::Recorder& recorder) { training::record_update(recorder, updates.spec, buffers); });

      const kernels::StepRecord record = updates.get(buffers.records)[0];
      EXPECT_EQ(record.loss_scale, scales[step]);
      EXPECT_EQ(record.skipped != 0, overflows[step]);
      EXPECT_EQ(record.failures, step == 6 ? 1 : 0);
      if (!overflows[step]) {
        EXPECT_NEAR(record.grad_norm, naive.step(gradients), 1e-4);
        running = static_cast<float>(step);
      }
      const std::vector<float> all = updates.get(buffers.parameters, 192);
      EXPECT_TRUE(close({all.begin(), all.begin() + 128}, naive.weights, 1e-5)) << "step " << step;
      EXPECT_EQ(all.back(), running);
    }
  }
}

}  // namespace
}  // namespace shardseg::test
