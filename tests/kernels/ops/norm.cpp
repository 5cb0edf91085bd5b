#include <gtest/gtest.h>
#include <cmath>
#include <numeric>

#include "kernels/kernel.h"
#include "nn/graph/epilogue.h"
#include "tests/kernels/op_suite.h"

namespace shardseg::test {
namespace {

constexpr int64_t kSamples = 2;
constexpr int64_t kChannels = 12;
constexpr int64_t kPadded = 16;
constexpr int64_t kGroups = 3;
constexpr double kSlope = 0.125;

/// Norm and leaky ReLU from their definitions. `all` holds the raw values, then kPadded weights and biases.
Values naive_activation(NormKind kind, const Values& all, Values* statistics = nullptr) {
  const int64_t count = std::ssize(all) - 2 * kPadded;
  const auto span_of = [&](int64_t i) {
    const int64_t c = i % kPadded;
    const int64_t n = kind == NormKind::batch ? 0 : i / (count / kSamples);
    return n * kPadded + (kind == NormKind::group ? c / (kChannels / kGroups) : c);
  };
  Values members(kSamples * kPadded);
  Values mean(members.size());
  Values variance(members.size());
  for (int64_t i = 0; i < count; ++i) members[span_of(i)] += 1;
  for (int64_t i = 0; i < count; ++i) mean[span_of(i)] += all[i] / members[span_of(i)];
  for (int64_t i = 0; i < count; ++i)
    variance[span_of(i)] += std::pow(all[i] - mean[span_of(i)], 2) / members[span_of(i)];
  Values result(count);
  for (int64_t i = 0; i < count; ++i) {
    const double normal =
        (all[i] - mean[span_of(i)]) / std::sqrt(variance[span_of(i)] + 1e-5) * all[count + i % kPadded];
    const double x = (kind == NormKind::none ? all[i] : normal) + all[count + kPadded + i % kPadded];
    result[i] = x > 0 ? x : kSlope * x;
  }
  for (int64_t c = 0; statistics != nullptr && c < kChannels; ++c) {
    statistics->insert(statistics->end(), {mean[c], variance[c] * members[c] / (members[c] - 1)});
  }
  return result;
}

/// The norm of a network's first layer.
struct NormCase {
  NormCase(NormKind kind, DType of_type, const Int3& size, double mean)
      : type(of_type), box(Box::of_size(size)) {
    network =
        nn::build_network({.widths = {kChannels}, .norm = kind, .groups = kGroups, .slope = kSlope}, 1, 2);
    all = random_values(count(), 1, type, mean);
    for (const double value : random_values(2 * kPadded, 2)) all.push_back(value);
    upstream = random_values(count(), 3, type);
    for (size_t i = 0; i < all.size(); ++i) all[i] *= i % kPadded < kChannels ? 1 : 0;
    for (size_t i = 0; i < upstream.size(); ++i) upstream[i] *= i % kPadded < kChannels ? 1 : 0;
    flat.resize(network.size);
    if (layer().epilogue.has_norm())
      std::copy_n(&all[count()], kPadded, &flat[offset(layer().epilogue.weight)]);
    std::copy_n(&all[count() + kPadded], kPadded, &flat[offset(layer().epilogue.bias)]);
  }

  int64_t count() const { return kSamples * box.voxels() * kPadded; }
  const nn::Layer& layer() const { return network.layers[1]; }
  int64_t offset(int parameter) const { return network.parameters[parameter].offset; }

  DType type;
  Box box;
  nn::Network network;
  Values all, upstream, flat;
};

struct NormBuffers {
  NormBuffers(Device& device, const NormCase& of)
      : raw(device, {of.all.begin(), of.all.begin() + of.count()}, of.type),
        activated(device, Values(of.count(), NAN)),
        gradient(device, of.upstream, of.type),
        parameters(device, of.flat),
        gradients(device, Values(of.flat.size())),
        pending(device, Values(128, 1)) {}

  void record(exec::Recorder& recorder, const NormCase& of) const {
    const nn::PassContext context{recorder, of.network,          of.box.size(),      kSamples,
                                  of.type,  parameters.floats(), gradients.floats(), pending.floats()};
    nn::Feature feature{{raw.tensor(kSamples, of.box, kPadded)}};
    nn::record_epilogue(context, of.layer(), feature);
    nn::record_activation(recorder, feature, activated.tensor(kSamples, of.box, kPadded));
    nn::GradientTerms terms{.slices = {nn::Slice::all_of({gradient.tensor(kSamples, of.box, kPadded)})}};
    nn::record_epilogue_backward(context, of.layer(), feature, terms);
  }

  DeviceArray raw, activated, gradient, parameters, gradients, pending;
};

TEST_P(OpTest, NormsMatchTheirDefinitionsAndFiniteDifferences) {
  int turn = 0;
  for (const NormKind kind : {NormKind::batch, NormKind::instance, NormKind::group, NormKind::none}) {
    const NormCase of(kind, kTypes[turn++ % 3], {1, 3, 3}, 0.5);
    const NormBuffers buffers(device(), of);
    run([&](exec::Recorder& recorder) { buffers.record(recorder, of); });
    EXPECT_TRUE(close(buffers.activated.read(), naive_activation(kind, of.all), 1e-5));

    const auto loss = [&](const Values& at) {
      return std::inner_product(of.upstream.begin(), of.upstream.end(), naive_activation(kind, at).begin(),
                                0.0);
    };
    const Values expected = numeric_gradient(loss, of.all);
    const auto part = [](const Values& all, int64_t first, int64_t count) {
      return Values(&all[first], &all[first] + count);
    };
    const Values gradients = buffers.gradients.read();
    EXPECT_TRUE(close(buffers.gradient.read(), part(expected, 0, of.count()), tolerance_of(of.type)));
    EXPECT_TRUE(close(part(gradients, of.offset(of.layer().epilogue.bias), kPadded),
                      part(expected, of.count() + kPadded, kPadded), 1e-5));
    if (kind == NormKind::none) continue;
    EXPECT_TRUE(close(part(gradients, of.offset(of.layer().epilogue.weight), kPadded),
                      part(expected, of.count(), kPadded), 1e-5));
  }
}

TEST_P(OpTest, BatchNormKeepsItsVarianceUnderALargeMean) {
  const NormCase of(NormKind::batch, DType::fp32, {5, 17, 19}, 1e4);
  const NormBuffers buffers(device(), of);
  run([&](exec::Recorder& recorder) { buffers.record(recorder, of); });
  Values statistics;
  EXPECT_TRUE(close(buffers.activated.read(), naive_activation(NormKind::batch, of.all, &statistics), 1e-3));
  const Values running = buffers.pending.read();
  for (int64_t c = 0; c < kChannels; ++c) {
    EXPECT_NEAR(running[c], 0.9 + 0.1 * statistics[2 * c], 1e-3);
    EXPECT_NEAR(running[64 + c], 0.9 + 0.1 * statistics[2 * c + 1], 1e-5);
  }
}

}  // namespace
}  // namespace shardseg::test
