// Prediction on the device under test and all ranks, against one rank on the CPU.

#include <gtest/gtest.h>

#include "core/random.h"
#include "dist/transport/mpi_communicator.h"
#include "dist/transport/staged_communicator.h"
#include "infer/segment/segmenter.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/file/parameters.h"
#include "tests/gpu/suites/subject.h"
#include "tests/support/volumes.h"

namespace shardseg::test {
namespace {

constexpr Int3 kShape{5, 6, 11};
constexpr int kClasses = 10;

/// A narrow one blends its features, and a wide one its logits.
nn::Model random_model(NormKind norm, int64_t width) {
  nn::Model model{{.widths = {width, 8}, .norm = norm}, LossKind::softmax, {4, 8, 8}};
  for (int c = 0; c < kClasses; ++c) model.labels.values.push_back(c);
  model.preprocessing = data::Preprocessing{.spacing = Double3{0.9, 1, 1.2}}.to_json();
  model.weights = nn::initial_weights(nn::build_network(model.network, 1, kClasses), width);
  return model;
}

void expect_the_cpus_prediction(NormKind norm, const std::string& mode) {
  const ScratchFolder folder(world());
  const std::vector<data::CaseFiles> cases{{"a", {folder / "a.nii"}}};
  const auto noise = [](const Int3& at) { return Random(1).normal(offset_in(Box::of_size(kShape), at)); };
  if (world().is_root()) write_volume(cases[0].images[0], kShape, noise, spaced({1, 1, 1}));
  world().barrier();

  const Config config = Config::load({}, {"precision=fp32", "predict.probabilities=true",
                                          "predict.mirror_axes=[2]", "predict.mode=" + mode});
  const std::array models{random_model(norm, 4), random_model(norm, 12)};
  const std::vector<infer::Member> members = infer::make_members({&models[0], &models[1]}, config);
  const auto segment = [&](Runtime runtime) {
    runtime.communicator = runtime.device->info().kind == "cuda"
                               ? dist::make_staged_communicator(*runtime.device, runtime.world)
                               : dist::make_mpi_communicator(runtime.world, *runtime.device);
    infer::Segmenter segmenter(runtime, config, members, cases, MemoryScope::prediction);
    infer::OpenCase open = segmenter.open(cases[0]);
    return segmenter.segment(open, {});
  };
  const infer::Segmentation found = segment({world(), open_subject()});
  if (!world().is_root()) return;
  const infer::Segmentation expected = segment({Group(), kernels::make_cpu_device()});

  const Box whole = Box::of_size(kShape);
  const std::vector<int16_t> classes = found.labels.classes.read(whole);
  EXPECT_NE(std::count(classes.begin(), classes.end(), classes[0]), whole.voxels());
  std::vector<std::vector<float>> probabilities;
  for (int c = 0; c < kClasses; ++c) probabilities.push_back(expected.probabilities->read(whole, c));
  for (int c = 0; c < kClasses; ++c) {
    const std::vector<float> values = found.probabilities->read(whole, c, NAN);
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_NEAR(values[i], probabilities[c][i], 1e-4);
      ASSERT_GE(probabilities[classes[i]][i], probabilities[c][i] - 1e-4);
    }
  }
}

TEST(ShardedPrediction, OverlappingTiles) { expect_the_cpus_prediction(NormKind::batch, "tiles"); }
TEST(ShardedPrediction, WholeVolume) { expect_the_cpus_prediction(NormKind::instance, "exact"); }

}  // namespace
}  // namespace shardseg::test
