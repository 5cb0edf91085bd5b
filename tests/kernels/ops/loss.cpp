#include <gtest/gtest.h>
#include <cmath>
#include <numeric>

#include "core/random.h"
#include "nn/graph/epilogue.h"
#include "task/loss.h"
#include "tests/kernels/op_suite.h"
#include "tests/kernels/ops/naive_loss.h"

namespace shardseg::test {
namespace {

constexpr float kLossScale = 64;

NaiveLoss loss_case(const LossConfig& config, int classes, const Int3& size, double ignored_share) {
  std::vector<int64_t> values(classes);
  std::iota(values.begin(), values.end(), 0);
  NaiveLoss loss{config, data::labels_of_values(values), 2, Box::of_size(size)};
  for (int64_t i = 0; i < loss.samples * loss.box.voxels(); ++i) {
    const bool ignored = Random(1).uniform(i) < ignored_share;
    loss.classes.push_back(ignored ? data::kIgnoredClass
                                   : static_cast<int16_t>(Random(2).below(i / 2, classes)));
  }
  return loss;
}

class LossOnDevice {
 public:
  LossOnDevice(Device& device, const NaiveLoss& loss, const Values& logits, DType type)
      : device_(device),
        loss_(loss),
        type_(type),
        logits_(device, logits, type),
        gradient_(device, Values(logits.size(), NAN), type),
        classes_(to_device(device, loss.classes)),
        state_(to_device(device, std::vector<kernels::StepState>{{.loss_scale = kLossScale}})) {
    network_ = nn::build_graph(R"({"layers": [{"name": "head", "kind": "conv", "channels": "outputs"}]})", 1,
                               loss.outputs());
    parameters_ = to_device(device, std::vector<float>(network_.size));
  }

  void record(exec::Recorder& recorder) const {
    const nn::PassContext pass{recorder,      network_, loss_.box.size(),
                               loss_.samples, type_,    reinterpret_cast<float*>(parameters_.get())};
    const int64_t channels = pad_channels(loss_.outputs());
    nn::Feature feature{{logits_.tensor(loss_.samples, loss_.box, channels)}};
    nn::record_epilogue(pass, network_.layers[1], feature);
    const task::LossContext context{pass, loss_.config, loss_.labels,
                                    reinterpret_cast<int16_t*>(classes_.get()),
                                    reinterpret_cast<kernels::StepState*>(state_.get())};
    exec::copy_overlap(recorder, task::record_loss(context, {feature})[0],
                       gradient_.tensor(loss_.samples, loss_.box, channels));
  }

  double value() const {
    kernels::StepState state;
    device_.download(&state, state_.get(), sizeof(state));
    return state.loss;
  }
  Values gradient() const {
    Values values = gradient_.read();
    for (double& value : values) value /= kLossScale;
    return values;
  }

 private:
  Device& device_;
  const NaiveLoss& loss_;
  DType type_;
  nn::Network network_;
  DeviceArray logits_, gradient_;
  Memory classes_, state_, parameters_;
};

TEST_P(OpTest, LossesMatchTheirFormulasAndFiniteDifferences) {
  std::vector<NaiveLoss> cases{
      loss_case({}, 3, {2, 3, 3}, 0),
      loss_case({.batch_dice = false,
                 .class_weights = {0.5, 1, 3},
                 .entropy_weight = 0.3,
                 .dice_weight = 2,
                 .smooth = 1},
                3, {1, 3, 5}, 0.3),
      loss_case({}, 19, {1, 1, 7}, 0.2),
      loss_case({.skeleton_weight = 2, .skeleton_iterations = 1}, 3, {3, 2, 3}, 0.2),
      loss_case({.kind = LossKind::sigmoid, .class_weights = {1, 2}}, 3, {2, 3, 3}, 0.3),
      loss_case({.kind = LossKind::sigmoid}, 11, {1, 1, 7}, 0),
      loss_case(
          {.kind = LossKind::sigmoid, .batch_dice = false, .skeleton_weight = 1, .skeleton_iterations = 2}, 2,
          {3, 2, 3}, 0),
      loss_case({.kind = LossKind::sigmoid}, 4, {2, 3, 3}, 0.1)};
  cases.back().labels.regions = {{"whole", {1, 2, 3}, 1}, {"core", {2, 3}, 2}};
  for (size_t i = 0; i < cases.size(); ++i) {
    const NaiveLoss& loss = cases[i];
    const DType type = kTypes[i % 3];
    const Values logits =
        random_values(std::ssize(loss.classes) * pad_channels(loss.outputs()), i, type, 0, 2);
    const LossOnDevice on_device(device(), loss, logits, type);
    run([&](exec::Recorder& recorder) { on_device.record(recorder); });
    EXPECT_TRUE(close({on_device.value()}, {loss(logits)}, 1e-5)) << "case " << i;
    EXPECT_TRUE(close(on_device.gradient(), numeric_gradient(loss, logits), tolerance_of(type)))
        << "case " << i;
  }
}

TEST_P(OpTest, LossIsZeroWithoutALabelledVoxel) {
  for (const LossKind kind : {LossKind::softmax, LossKind::sigmoid}) {
    const NaiveLoss loss = loss_case({.kind = kind, .skeleton_weight = 1}, 3, {2, 3, 3}, 1);
    const Values logits = random_values(std::ssize(loss.classes) * 8, 1);
    const LossOnDevice on_device(device(), loss, logits, DType::fp32);
    run([&](exec::Recorder& recorder) { on_device.record(recorder); });
    EXPECT_EQ(on_device.value(), 0);
    EXPECT_EQ(on_device.gradient(), Values(logits.size(), 0));
  }
}

TEST_P(OpTest, LossBearsExtremeLogits) {
  for (const LossKind kind : {LossKind::softmax, LossKind::sigmoid}) {
    const NaiveLoss loss = loss_case({.kind = kind}, 3, {2, 3, 3}, 0);
    const Values logits = random_values(std::ssize(loss.classes) * 8, 1, DType::fp16, 0, 100);
    const LossOnDevice on_device(device(), loss, logits, DType::fp16);
    run([&](exec::Recorder& recorder) { on_device.record(recorder); });
    EXPECT_TRUE(close({on_device.value()}, {loss(logits)}, 1e-5));
    EXPECT_TRUE(close(on_device.gradient(), numeric_gradient(loss, logits), 2e-3));
  }
}

}  // namespace
}  // namespace shardseg::test
