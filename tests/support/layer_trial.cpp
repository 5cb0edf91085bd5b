#include "tests/support/layer_trial.h"

#include <cmath>
#include <numeric>

#include "core/json.h"
#include "exec/program.h"
#include "nn/file/parameters.h"
#include "nn/graph/layer_pass.h"

namespace shardseg::test {
namespace {

constexpr int64_t kSamples = 2;
/// Wide enough for the CPU's row kernels to have a stretch that touches neither end.
constexpr Int3 kPatch{4, 4, 20};

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

nn::Network network_around(const LayerCase& of) {
  Json entry = parse_json(of.entry, "The entry");
  entry["name"] = "layer";
  const Json stem{{"name", "stem"}, {"kind", "conv"}, {"channels", "outputs"}};
  const Json input{{"name", "input"}, {"kind", "avg_pool"}, {"kernel", of.input_scale}};
  return nn::build_graph(dump_json({{"layers", {stem, input, entry}}, {"outputs", {"stem", "layer"}}}), 1,
                         of.channels);
}

class LayerTrial {
 public:
  LayerTrial(const LayerCase& of, const std::function<double(const LayerSite&)>& definition)
      : of_(of),
        definition_(definition),
        network_(network_around(of)),
        weights_(nn::initial_weights(network_, 1)) {
    // Exact in every type, never 0, and without ties in any window.
    constexpr int64_t kLevels = 251;
    input_.resize(kSamples * from_.voxels() * padded_);
    for (int64_t i = 0; i < std::ssize(input_); ++i) {
      const int64_t level = (i / padded_ * 97 + i % padded_ * 31) % kLevels;
      input_[i] = (static_cast<double>(level) - 124.5) / 64;
    }
    input_ = real(input_);
    upstream_ = real(random_values(kSamples * to_.voxels() * padded_, 2, of.type));
    if (!weights_.contains(kWeight)) return;
    std::vector<float>& values = weights_[kWeight].values;
    weight_ = random_values(std::ssize(values), 3, of.type, 0, 0.25);
    std::copy(weight_.begin(), weight_.end(), values.begin());
  }

  testing::AssertionResult check(Device& device) const {
    const DeviceArray input(device, input_, of_.type);
    const DeviceArray upstream(device, upstream_, of_.type);
    const DeviceArray output(device, Values(upstream_.size(), NAN), of_.type);
    const DeviceArray input_gradient(device, Values(input_.size(), NAN), of_.type);
    const DeviceArray gradients(device, Values(network_.size));
    const Memory parameters = nn::upload_parameters(device, network_, weights_);
    const DeviceArray zeros(device, Values(2));

    exec::ConvolutionCache convolutions(device);
    const exec::ProgramPlan plan(convolutions, {}, [&](exec::Recorder& recorder) {
      nn::PassContext context{recorder,          network_, kPatch,
                              kSamples,          of_.type, reinterpret_cast<const float*>(parameters.get()),
                              gradients.floats()};
      context.draws = {Random(0), static_cast<const int64_t*>(zeros.data()), zeros.floats()};
      std::vector<nn::LayerState> states(network_.layers.size());
      nn::LayerState& source = states[layer_.inputs[0]];
      source.feature.raw = {input.tensor(kSamples, from_, padded_)};
      nn::LayerPass pass(context, states, network_.heads[1]);
      exec::copy_overlap(recorder, layer_.operation->forward(pass), output.tensor(kSamples, to_, padded_));
      exec::OwnedTensor gradient = pass.new_output();
      exec::copy_overlap(recorder, upstream.tensor(kSamples, to_, padded_), gradient);
      layer_.operation->weight_gradient(pass, gradient);
      layer_.operation->input_gradient(pass, std::move(gradient));
      if (pass.returning) pass.returning->finish();
      exec::copy_overlap(recorder, source.gradient.take_packed(recorder),
                         input_gradient.tensor(kSamples, from_, padded_));
    });
    const dist::Teams alone;
    exec::Program program(plan, device, alone,
                          to_device(device, std::vector<uint8_t>(plan.cost().arena_bytes + 1, 0xff)));
    program.run();
    device.synchronize();

    if (auto same = close(output.read(), defined(input_, weight_), tolerance()); !same)
      return same << " in the output";
    const auto of_input = [&](const Values& at) { return defined(at, weight_); };
    if (auto same = has_slope(input_gradient.read(), of_input, input_); !same || weight_.empty())
      return same << " for the input";
    const std::vector<float> learnt =
        nn::read_flat(device, network_, gradients.floats(), true).at(kWeight).values;
    const auto of_weight = [&](const Values& at) { return defined(input_, at); };
    return has_slope({learnt.begin(), learnt.end()}, of_weight, weight_) << " for the weight";
  }

 private:
  static constexpr const char* kWeight = "layer.weight";

  double tolerance() const { return 2 * tolerance_of(of_.type); }

  /// With zeros in the padding.
  Values real(Values values) const {
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] *= i % padded_ < of_.channels ? 1 : 0;
    return values;
  }

  Values defined(const Values& input, const Values& weight) const {
    Values output(upstream_.size());
    for (int64_t n = 0; n < kSamples; ++n) {
      for_each_voxel(to_, [&](const Int3& voxel) {
        for (int64_t c = 0; c < of_.channels; ++c) {
          output[voxel_index(to_, n, voxel) * padded_ + c] =
              definition_({n, voxel, c, from_, &input[n * from_.voxels() * padded_], padded_, weight});
        }
      });
    }
    return output;
  }

  /// Along a random direction.
  testing::AssertionResult has_slope(const Values& gradient,
                                     const std::function<Values(const Values&)>& output_of,
                                     const Values& at) const {
    constexpr double kStep = 1e-5;
    const Values direction = random_values(std::ssize(at), 4);
    const auto loss = [&](double by) {
      Values moved = at;
      for (size_t i = 0; i < at.size(); ++i) moved[i] += by * direction[i];
      return dot(output_of(moved), upstream_);
    };
    const double expected = (loss(kStep) - loss(-kStep)) / (2 * kStep);
    const double found = dot(gradient, direction);
    if (std::abs(found - expected) <= 2 * tolerance() * std::sqrt(dot(gradient, gradient)))
      return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "the gradient gives a slope of " << found << " and not " << expected;
  }

  const LayerCase& of_;
  const std::function<double(const LayerSite&)>& definition_;
  nn::Network network_;
  nn::Weights weights_;
  const nn::Layer& layer_ = network_.layers[network_.heads[1]];
  Box from_ = Box::of_size(network_.layers[layer_.inputs[0]].size(kPatch));
  Box to_ = Box::of_size(layer_.size(kPatch));
  int64_t padded_ = pad_channels(of_.channels);
  Values input_, weight_, upstream_;
};

}  // namespace

testing::AssertionResult matches_definition(Device& device, const LayerCase& layer,
                                            const std::function<double(const LayerSite&)>& definition) {
  return LayerTrial(layer, definition).check(device) << " of " << layer.entry;
}

}  // namespace shardseg::test
