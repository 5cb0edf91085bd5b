#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "core/files.h"
#include "core/random.h"
#include "exec/program.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/file/parameters.h"
#include "nn/graph/forward_pass.h"
#include "tests/support/environment.h"
#include "tests/support/numbers.h"
#include "tests/support/random_graph.h"

namespace shardseg::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// `middle` lies between a stem of 8 channels and a head.
std::string graph_with(const std::string& middle) {
  return R"({"layers": [{"name": "stem", "kind": "conv", "channels": 8}, )" + middle +
         R"(, {"name": "head", "kind": "conv", "channels": "outputs"}]})";
}

TEST(Graph, WhatCannotWorkIsRefusedByTheLayersName) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {R"("kind": "attention")", "one of add, avg_pool"},
      {R"("kernel": 3)", R"(lacks "kind")"},
      {R"("kind": "conv")", R"(lacks "channels")"},
      {R"("kind": "conv", "channels": 0)", "a whole number from 1"},
      {R"("kind": "conv", "channels": 8, "kernal": 3)", "which its kind lacks"},
      {R"("kind": "conv", "channels": 8, "kernel": [3, 3])", "three as [d, h, w]"},
      {R"("kind": "conv", "channels": 8, "kernel": 2.5)", "a whole number"},
      {R"("kind": "conv", "channels": 8, "padding": -1)", "[low, high] pairs"},
      {R"("kind": "conv", "channels": 6, "groups": 3)", "must divide"},
      {R"("kind": "conv", "channels": 8, "bias": "no")", "true or false"},
      {R"("kind": "norm", "norm": "group", "groups": 3)", "does not divide"},
      {R"("kind": "dropout", "rate": 1)", "a number from 0"},
      {R"("kind": "max_pool", "padding": 2)", "more padding"},
      {R"("kind": "upsample")", "finer than the patch"},
      {R"("kind": "relu", "inputs": ["stern"])", "did you mean 'stem'"},
      {R"("kind": "relu", "inputs": ["culprit"])", "no earlier layer"},
      {R"("kind": "relu", "inputs": ["stem", "image"])", "takes one"},
      {R"("kind": "add")", "List 2"},
      {R"("kind": "add", "inputs": ["stem", "image"])", "adds 1 channels to 8"},
      {R"("kind": "avg_pool"}, {"name": "sum", "kind": "add", "inputs": ["stem", "culprit"])", "Resample"},
      {R"("kind": "gelu"}, {"name": "culprit", "kind": "gelu")", "Rename it"},
      {R"("kind": "gelu"}, {"name": "other", "kind": "gelu", "inputs": ["stem"])", "nothing reads"}};
  for (const auto& fault : faults) {
    const std::string graph = graph_with(R"({"name": "culprit", )" + fault.first + "}");
    EXPECT_THAT(refusal([&] { nn::build_graph(graph, 1, 2); }),
                AllOf(HasSubstr("'culprit'"), HasSubstr(fault.second)));
  }
}

TEST(Graph, ABadOutlineOrOutputIsRefused) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"[]", R"(lacks a list of "layers")"},
      {R"({"layers": [7]})", "layer 1 is not an object"},
      {R"({"version": 2, "layers": [7]})", "Upgrade shardseg"},
      {R"({"layers": [{"name": "a", "kind": "conv", "channels": 3}]})", "'a' has 3 channels"},
      {R"({"layers": [{"name": "a", "kind": "conv", "channels": 2}], "outputs": ["b"]})", "name 'b'"},
      {R"({"layers": [{"name": "a", "kind": "conv", "channels": 2, "padding": 0}]})", "+ [-2, -2, -2]"}};
  for (const auto& fault : faults)
    EXPECT_THAT(refusal([&] { nn::build_graph(fault.first, 1, 2); }), HasSubstr(fault.second));

  const nn::Network narrow = nn::build_graph(
      graph_with(
          R"({"name": "cut", "kind": "crop", "padding": 3}, {"name": "back", "kind": "pad", "padding": 3})"),
      1, 2);
  EXPECT_THAT(refusal([&] {
                narrow.check_patch({8, 6, 8});
              }),
              AllOf(HasSubstr("'cut'"), HasSubstr("[7, 7, 7]")));
}

TEST(Graph, WhatIsStoredBuildsTheSameNetwork) {
  std::vector<nn::Network> networks{
      nn::build_graph(read_file(source_folder() / "tests/fixtures/every-layer.json"), 1, 2)};
  for (const BlockKind block :
       {BlockKind::plain, BlockKind::residual, BlockKind::mednext, BlockKind::segresnet})
    networks.push_back(nn::build_network({.widths = {8, 16}, .block = block}, 1, 2));
  for (const nn::Network& network : networks) {
    const nn::Network again = nn::build_graph(network.graph, 1, 2);
    EXPECT_EQ(again.graph, network.graph);
    EXPECT_EQ(again.layers.size(), network.layers.size());
    EXPECT_EQ(nn::initial_weights(again, 1), nn::initial_weights(network, 1));
  }
}

TEST(Graph, NormsActivationsAndConcatenationsCostNoLayer) {
  // The image, six blocks, the upsampling and the head.
  EXPECT_EQ(nn::build_network({.widths = {8, 16}}, 1, 2).layers.size(), 9);
}

/// The first logit of each voxel, for the part `tile` of an endless image.
Values predict(const nn::Network& network, const Box& tile) {
  Values voxels;
  for_each_voxel(tile, [&](const Int3& at) { voxels.push_back(Random(at[0]).fork(at[1]).normal(at[2])); });
  const auto device = kernels::make_cpu_device();
  const Memory parameters = nn::upload_parameters(*device, network, nn::initial_weights(network, 1));
  const DeviceArray image(*device, voxels);
  const DeviceArray logits(*device, Values(voxels.size() * kChannelMultiple, NAN));
  const Box box = Box::of_size(tile.size());
  exec::ConvolutionCache convolutions(*device);
  const exec::ProgramPlan plan(convolutions, {}, [&](exec::Recorder& recorder) {
    const nn::Feature head = nn::record_forward(recorder, network, reinterpret_cast<float*>(parameters.get()),
                                                DType::fp32, box.size(), {image.tensor(1, box, 1)});
    nn::record_activation(recorder, head, logits.tensor(1, box, kChannelMultiple));
  });
  const dist::Teams alone;
  exec::Program(plan, *device, alone, device->allocate(plan.cost().arena_bytes + 1)).run();
  const Values all = logits.read();
  for (size_t i = 0; i < voxels.size(); ++i) voxels[i] = all[i * kChannelMultiple];
  return voxels;
}

TEST(Graph, ATileThatHoldsTheReachPredictsAsTheWholeVolumeDoes) {
  for (int seed = 0; seed < 30; ++seed) {
    const RandomGraph graph = random_graph(seed, {.local = true});
    const nn::Network network = nn::build_graph(graph.json, 1, 2);
    ASSERT_TRUE(network.is_local());
    const int axis = seed % 3;
    const int64_t stride = network.total_stride[axis];
    const int64_t reach = network.reach()[axis];
    Box whole = Box::of_size(graph.patch);
    whole.high[axis] = 2 * round_up(reach, stride) + 6 * stride;
    Box tile = whole;
    tile.low[axis] += stride;
    tile.high[axis] -= stride;
    Box core = tile;
    core.low[axis] += reach;
    core.high[axis] -= reach;
    const auto core_of = [&](const Box& box) {
      const Values all = predict(network, box);
      Values values;
      for_each_voxel(core, [&](const Int3& at) { values.push_back(all[offset_in(box, at)]); });
      return values;
    };
    EXPECT_TRUE(close(core_of(tile), core_of(whole), 1e-5)) << seed << graph.json;
  }
}

}  // namespace
}  // namespace shardseg::test
