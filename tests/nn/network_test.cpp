#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/files.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/file/model.h"
#include "nn/file/parameters.h"
#include "nn/graph/geometry.h"
#include "nn/graph/layout.h"
#include "nn/models/model_config.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using testing::HasSubstr;

TEST(Network, TensorsHaveTheirDocumentedNamesAndShapes) {
  const nn::Weights weights = nn::initial_weights(
      nn::build_network(
          {.widths = {4, 6, 9}, .strides = {{1, 1, 1}, {1, 2, 2}, {2, 2, 2}}, .deep_supervision = true}, 2,
          3),
      1);
  EXPECT_EQ(weights.size(), 10 * 5 + 2 * 2 + 2 * 2);
  EXPECT_EQ(nn::shape_text(weights.at("encoder.0.0.conv.weight").shape), "[4, 2, 3, 3, 3]");
  EXPECT_EQ(nn::shape_text(weights.at("decoder.0.up.weight").shape), "[6, 4, 1, 2, 2]");
  EXPECT_EQ(nn::shape_text(weights.at("decoder.1.0.conv.weight").shape), "[6, 12, 3, 3, 3]");
  EXPECT_EQ(nn::shape_text(weights.at("head.1.weight").shape), "[3, 6, 1, 1, 1]");
  EXPECT_EQ(weights.at("encoder.2.1.norm.running_var").values, std::vector<float>(9, 1));
}

TEST(Network, WeightsSurviveThePaddedBuffer) {
  const nn::Network network =
      nn::build_network({.widths = {5, 12}, .block = BlockKind::residual, .freeze = {"encoder.0"}}, 3, 2);
  const nn::Weights weights = nn::initial_weights(network, 7);
  const auto device = kernels::make_cpu_device();
  const Memory flat = nn::upload_parameters(*device, network, weights);
  EXPECT_EQ(nn::read_flat(*device, network, reinterpret_cast<float*>(flat.get())), weights);
  EXPECT_NE(nn::initial_weights(network, 8), weights);
}

TEST(Network, RefusesSettingsThatDoNotFit) {
  const auto refusal_of = [](const ModelConfig& model) {
    return refusal([&] { nn::build_network(model, 1, 2); });
  };
  EXPECT_THAT(refusal_of({.widths = {8, 16}, .kernels = {{3, 3, 3}}}), HasSubstr("one per level"));
  EXPECT_THAT(refusal_of({.widths = {8}, .kernels = {{3, 2, 3}}}), HasSubstr("odd"));
  EXPECT_THAT(refusal_of({.widths = {12}, .norm = NormKind::group}), HasSubstr("does not divide"));
  EXPECT_THAT(refusal_of({.widths = {8}, .freeze = {"encoder.1"}}), HasSubstr("no layer"));
  EXPECT_THAT(refusal_of({.widths = {8}, .freeze = {"encoder", "head"}}), HasSubstr("every layer"));
  EXPECT_THAT(
      refusal([] {
        nn::build_network({.widths = {8, 8}, .strides = {{1, 1, 1}, {2, 4, 1}}}, 1, 2).check_patch({6, 6, 7});
      }),
      HasSubstr("Use [6, 8, 7]"));
}

TEST(Layout, HalosThatLeaveAMachineCostMore) {
  const nn::Network network = nn::build_network({.widths = {32, 64}}, 1, 2);
  const auto shards = [&](int64_t per_machine) {
    return nn::choose_shards(network, {256, 256, 256}, 1, 16, nn::Cluster::of(DeviceKind::cuda, per_machine));
  };
  EXPECT_EQ(shards(16), (Int3{4, 2, 2}));
  EXPECT_EQ(shards(8)[0], 2) << "Only one cut should cross the machines.";
}

TEST(Layout, CoarseLevelsGatherOnlyWhereThatIsQuicker) {
  const nn::Network network = nn::build_network({.widths = {8, 16, 16, 16, 16, 16}}, 1, 2);
  const auto settled = [&](int64_t side, int ranks) {
    Config config;
    config.data.patch = {side, side, side};
    config.data.batch = 1;
    return nn::settle_layout(config, network, ranks, 0, nn::Cluster::of(DeviceKind::cuda));
  };
  EXPECT_EQ(settled(512, 8).gather_below, 1);
  const dist::ProcessGrid many = settled(256, 512);
  const std::vector<Box> coarsest = many.boxes({256, 256, 256}, {32, 32, 32});
  EXPECT_LE(std::ranges::count_if(coarsest, [](const Box& box) { return !box.empty(); }), 64);
  int64_t voxels = 0;
  for (const Box& box : coarsest) voxels += box.voxels();
  EXPECT_EQ(voxels, 8 * 8 * 8);
}

TEST(Layout, AutoPrefersReplicasAndThenSmallFaces) {
  const nn::Network network = nn::build_network({.widths = {8, 16}}, 1, 2);
  EXPECT_EQ(nn::choose_shards(network, {32, 32, 32}, 2, 2), (Int3{1, 1, 1}));
  EXPECT_EQ(nn::choose_shards(network, {32, 32, 32}, 1, 2), (Int3{2, 1, 1}));
  EXPECT_EQ(nn::choose_shards(network, {32, 64, 32}, 2, 4), (Int3{1, 2, 1}));
  EXPECT_EQ(nn::choose_shards(network, {64, 64, 64}, 1, 8), (Int3{2, 2, 2}));
  const nn::Network flat = nn::build_network({.widths = {8}, .kernels = {{1, 3, 3}}}, 1, 2);
  EXPECT_EQ(nn::choose_shards(flat, {1, 32, 32}, 1, 2), (Int3{1, 2, 1}));
}

TEST(Slabs, SomeNeedNoGhostsSoThatHalosTravelBehindThem) {
  const nn::Network network = nn::build_network({.widths = {8}}, 1, 2);
  const Box owned{{16, 0, 0}, {32, 48, 48}};
  const std::vector<nn::Slab> slabs =
      nn::cut_slabs({network, network.layers[2], {48, 48, 48}}, owned, owned, 1, INT32_MAX);
  ASSERT_EQ(slabs.size(), 3);
  EXPECT_TRUE(slabs[0].needs_ghosts && !slabs[1].needs_ghosts && slabs[2].needs_ghosts);
}

TEST(ModelFile, RoundTripsAndNoticesAnyDamage) {
  nn::Model model{{.widths = {2}, .norm = NormKind::instance},
                  LossKind::sigmoid,
                  {4, 4, 4},
                  1,
                  data::labels_of_values({0, 255})};
  model.weights = nn::initial_weights(nn::build_network(model.network, 1, 1), 1);
  const ScratchFolder folder;
  nn::save_model(folder / "model.safetensors", model);
  const nn::Model loaded = nn::load_model(folder.path());
  EXPECT_EQ(loaded.weights, model.weights);
  EXPECT_EQ(loaded.labels.values, model.labels.values);
  EXPECT_EQ(loaded.network.norm, NormKind::instance);

  const std::string sound = read_file(folder / "model.safetensors");
  for (size_t at = 0; at < sound.size(); at += 23) {
    std::string flipped = sound;
    flipped[at] ^= 4;
    for (const std::string& damaged : {flipped, sound.substr(0, at)}) {
      fs::remove(folder / "bad");
      append_file(folder / "bad", damaged);
      const std::string message =
          refusal([&] { EXPECT_EQ(nn::load_model(folder / "bad").weights, model.weights) << at; });
      EXPECT_TRUE(message == "not refused" || message.find("bad") != std::string::npos) << message;
    }
  }
}

}  // namespace
}  // namespace shardseg::test
