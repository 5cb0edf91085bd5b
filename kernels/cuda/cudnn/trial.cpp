#include "kernels/cuda/cudnn/trial.h"

#include <fmt/core.h>

#include <cmath>

#include "core/stopwatch.h"
#include "kernels/cuda/check.h"
#include "kernels/cuda/cudnn/trial_ops.h"
#include "kernels/cuda/launch.h"

namespace shardseg::kernels::cudnn {
namespace {

constexpr int kSamples = 32;
/// Of a result's size plus its terms' root sum of squares. Rounding to bf16 takes up to 0.4%.
constexpr float kTolerance = 0.01F;
constexpr int kTimedRounds = 3;
constexpr int kRunsPerRound = 4;

}  // namespace

Trial::Trial(Device& device, Handle& handle, const Call& call)
    : device_(device),
      handle_(handle),
      call_(call),
      stream_(cuda::streams_of(device).native(Stream::compute)),
      input_(random_tensor(call.shape.samples, call.shape.input, call.shape.in_channels)),
      weights_(random_tensor(call.shape.out_channels, call.shape.kernel, call.shape.in_channels)),
      output_(random_tensor(call.shape.samples, call.shape.output, call.shape.out_channels)) {}

Tensor Trial::random_tensor(int64_t samples, const Int3& size, int64_t channels) {
  Tensor tensor{nullptr, call_.shape.type, samples, Box::of_size(size), channels};
  tensor.data = memory_.emplace_back(device_.allocate(tensor.bytes())).get();
  const Domain all = Domain::flat(tensor.elements());
  cuda::launch(RandomFill{all, flat_view(tensor.data, tensor.type, all), Random(memory_.size())}, stream_);
  return tensor;
}

cudnnStatus_t Trial::execute(const Engine& engine) {
  if (engine.workspace_bytes > workspace_bytes_) {
    workspace_.reset();
    workspace_ = device_.allocate(engine.workspace_bytes);
    workspace_bytes_ = engine.workspace_bytes;
  }
  return handle_.execute(engine, {input_.data, weights_.data, output_.data, workspace_.get()}, stream_);
}

std::string Trial::fault(const Engine& engine) {
  const bool of_weights = call_.direction == ConvDirection::weight_gradient;
  const Tensor& result =
      of_weights ? weights_ : (call_.direction == ConvDirection::forward ? output_ : input_);
  // These bits are NaN in every type, which stays if the engine skips a result or adds to it.
  cuda::check(cudaMemsetAsync(result.data, 0xff, result.bytes(), stream_), "filling memory");
  const cudnnStatus_t status = execute(engine);
  if (status != CUDNN_STATUS_SUCCESS) return "it does not run: " + explain(status);

  std::array<std::array<float, SpotCheck::kTerms>, kSamples> checks{};
  const Memory memory = device_.allocate(cuda::kReductionScratch * sizeof(float) + sizeof(checks));
  float* scratch = reinterpret_cast<float*>(memory.get());
  const Domain terms{kSamples, of_weights ? call_.shape.output : call_.shape.kernel, 1};
  const SpotCheck op{terms,
                     call_.shape,
                     call_.direction,
                     input_.view(),
                     weights_.view(),
                     output_.view(),
                     scratch + cuda::kReductionScratch};
  cuda::launch(op, scratch, stream_);
  device_.download(checks.data(), op.sums, sizeof(checks));
  for (const auto& check : checks) {
    const float found = check[SpotCheck::kFound];
    const float expected = check[SpotCheck::kDirectSum];
    const float allowed = kTolerance * (std::abs(expected) + std::sqrt(check[SpotCheck::kSquares])) + 1e-6F;
    if (!(std::abs(found - expected) <= allowed)) {
      return fmt::format("it gives {:g} where a direct sum gives {:g}", found, expected);
    }
  }
  return {};
}

double Trial::seconds(const Engine& engine) {
  double best = INFINITY;
  for (int round = 0; round < kTimedRounds; ++round) {
    device_.synchronize();
    const Stopwatch clock;
    for (int run = 0; run < kRunsPerRound; ++run) check(execute(engine), "timing a convolution");
    device_.synchronize();
    best = std::min(best, clock.seconds() / kRunsPerRound);
  }
  return best;
}

}  // namespace shardseg::kernels::cudnn
