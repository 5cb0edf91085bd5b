#pragma once

#include "exec/program.h"
#include "tests/support/numbers.h"

namespace shardseg::test {

using DeviceFactory = std::function<std::unique_ptr<Device>()>;

/// Every op against a naive reference, on any device. Link `op_suite`, and instantiate this with a factory.
class OpTest : public testing::TestWithParam<DeviceFactory> {
 protected:
  static constexpr std::array kTypes{DType::fp32, DType::fp16, DType::bf16};

  void SetUp() override {
    device_ = GetParam()();
    if (!device_) GTEST_SKIP() << "This machine cannot run that device.";
  }

  Device& device() { return *device_; }
  DeviceArray array(const Values& values, DType type = DType::fp32) { return {*device_, values, type}; }
  void launch(const Kernel& kernel) { device_->launch(kernel, Stream::compute); }

  /// On one rank, in an arena full of NaN.
  void run(const std::function<void(exec::Recorder&)>& record) {
    exec::ConvolutionCache convolutions(*device_);
    const exec::ProgramPlan plan(convolutions, {}, record);
    const dist::Teams alone;
    exec::Program program(plan, *device_, alone,
                          to_device(*device_, std::vector<uint8_t>(plan.cost().arena_bytes + 1, 0xff)));
    program.run();
    device_->synchronize();
  }

 private:
  std::unique_ptr<Device> device_;
};

/// The slope of `function` along each coordinate of `at`, by central differences.
inline Values numeric_gradient(const std::function<double(const Values&)>& function, Values at,
                               double step = 1e-6) {
  Values gradient(at.size());
  for (size_t i = 0; i < at.size(); ++i) {
    const double middle = at[i];
    at[i] = middle + step;
    const double above = function(at);
    at[i] = middle - step;
    gradient[i] = (above - function(at)) / (2 * step);
    at[i] = middle;
  }
  return gradient;
}

}  // namespace shardseg::test
