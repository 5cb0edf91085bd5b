#include "data/sampling/sampler.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <future>
#include <numbers>
#include <numeric>

#include "core/random.h"
#include "core/voxels.h"
#include "data/dataset/image_statistics.h"
#include "data/sampling/augment.h"
#include "data/sampling/input.h"
#include "tests/support/volumes.h"

namespace shardseg::test {
namespace {

struct Batch {
  Box box;
  std::vector<float> image;
  std::vector<int16_t> classes;

  float value(const Int3& voxel, int64_t sample = 0) const {
    return image[sample * box.voxels() + offset_in(box, voxel)];
  }
  int16_t class_at(const Int3& voxel, int64_t sample = 0) const {
    return classes[sample * box.voxels() + offset_in(box, voxel)];
  }
};

/// The staging buffer is NaN where it is not in use, so that a read of what was not staged shows.
Batch draw(const data::TrainingData& data, const Config& config, int64_t pass, Box box = {},
           int64_t first = 0, int64_t samples = 1) {
  if (box.empty()) box = Box::of_size(config.data.patch);
  data::Sampler sampler(data, config, box, first, samples);
  EXPECT_EQ(sampler.staging_bytes(), data::input_staging_bytes(config.data, 1, box, samples));
  std::vector<std::byte> staging(sampler.staging_bytes(), std::byte{0xff});
  const size_t used = sampler.fill(pass, staging.data());
  EXPECT_LE(used, staging.size());
  std::fill(staging.begin() + static_cast<ptrdiff_t>(used), staging.end(), std::byte{0xff});
  Batch batch{box, std::vector<float>(samples * box.voxels(), NAN),
              std::vector<int16_t>(samples * box.voxels(), 99)};
  data::compute_input(config.data, staging.data(), {batch.image.data(), DType::fp32, samples, box, 1},
                      batch.classes.data());
  return batch;
}

float address(const Int3& v) { return static_cast<float>(1 + v[0] * 10000 + v[1] * 100 + v[2]); }
Int3 voxel_at(float address) {
  const auto number = static_cast<int64_t>(address) - 1;
  return {number / 10000, number / 100 % 100, number % 100};
}
float stripes(const Int3& v) { return static_cast<float>((v[0] / 5 + v[1] / 4 + v[2] / 6) % 3); }
float speckle(const Int3& v) { return Random(7).normal(static_cast<uint64_t>(address(v))); }

std::vector<std::string> with_effects(std::vector<std::string> assignments,
                                      const std::vector<std::string>& effects, double probability) {
  for (const std::string& effect : effects)
    assignments.push_back("data.augment." + effect + "=" + std::to_string(probability));
  return assignments;
}

TEST(Sampler, CropsLieInsideAndHoldTheFilesVoxels) {
  const PlainDataset set;
  set.add("a", {40, 70, 33}, address, stripes);
  Config config = set.config({"data.patch=[12,40,32]"});
  const data::TrainingData data(set.folder(), config, Group());
  std::set<Int3> corners;
  for (int pass = 0; pass < 12; ++pass) {
    const Batch batch = draw(data, config, pass);
    const Box crop = batch.box.shift(*corners.insert(voxel_at(batch.image[0])).first);
    int wrong = 0;
    for_each_voxel(crop, [&](const Int3& v) {
      wrong +=
          batch.image[offset_in(crop, v)] != address(v) || batch.classes[offset_in(crop, v)] != stripes(v);
    });
    EXPECT_EQ(wrong, 0);
  }
  EXPECT_GT(corners.size(), 8);
}

TEST(Sampler, PaddingIsCentredZeroAndIgnored) {
  const PlainDataset set;
  set.add("a", {4, 8, 5}, address, stripes);
  Config config = set.config({"data.patch=[8,8,8]"});
  const Batch batch = draw(data::TrainingData(set.folder(), config, Group()), config, 0);
  for_each_voxel(batch.box, [&](const Int3& v) {
    const Int3 source{v[0] - 2, v[1], v[2] - 1};
    const bool inside = Box::of_size({4, 8, 5}).contains(Box::of_size({1, 1, 1}).shift(source));
    ASSERT_EQ(batch.value(v), inside ? address(source) : 0);
    ASSERT_EQ(batch.class_at(v), inside ? stripes(source) : data::kIgnoredClass);
  });
}

TEST(Sampler, InstanceTargetsAndMembraneEffectsAreTheSameOnAnyShard) {
  const PlainDataset set;
  set.add("a", {24, 30, 28}, speckle,
          [](const Int3& v) { return 9 * stripes(v) + std::floor(static_cast<float>(v[1]) / 11); });
  Config config = set.config(with_effects(
      {"data.patch=[12,16,16]", "data.task=instances", "data.core_radius=[1,3,3]", "data.ignore_label=10"},
      {"rotation", "scaling", "elastic", "blur", "missing_wedge", "fourier_amplitude", "blank_cuboids",
       "gradient"},
      0.5));
  const data::TrainingData data(set.folder(), config, Group());
  const Box shard{{5, 0, 7}, {7, 9, 16}};
  std::set<int16_t> codes;
  for (int pass = 0; pass < 12; ++pass) {
    const Batch whole = draw(data, config, pass);
    const Batch part = draw(data, config, pass, shard);
    for_each_voxel(shard, [&](const Int3& v) {
      ASSERT_EQ(part.class_at(v), whole.class_at(v));
      ASSERT_EQ(part.value(v), whole.value(v));
    });
    codes.insert(whole.classes.begin(), whole.classes.end());
  }
  EXPECT_THAT(codes, testing::IsSupersetOf({-1, 0, 255}));
  EXPECT_GT(codes.size(), 50);
}

TEST(Sampler, FourierAmplitudesKeepTheMeanAndChangeTheGrain) {
  const PlainDataset set;
  set.add(
      "a", {28, 28, 28}, [](const Int3& v) { return 100 + speckle(v); }, stripes);
  Config config = set.config({"data.patch=[28,28,28]", "data.augment.fourier_amplitude=1"});
  const data::TrainingData data(set.folder(), config, Group());
  const Box inner = Box::of_size({28, 28, 28}).grow({-6, -6, -6});
  std::vector<double> likenesses;
  for (int pass = 0; pass < 8; ++pass) {
    const Batch batch = draw(data, config, pass);
    Double3 sums{};
    for_each_voxel(inner, [&](const Int3& v) {
      const double own = batch.value(v) - 100;
      sums = {sums[0] + own, sums[1] + own * own,
              sums[2] + own * (batch.value({v[0], v[1] + 1, v[2]}) - 100)};
    });
    EXPECT_NEAR(sums[0] / inner.voxels(), 0, 0.2);
    EXPECT_NEAR(std::sqrt(sums[1] / inner.voxels()), 0.8, 0.5);
    likenesses.push_back(sums[2] / sums[1]);
  }
  EXPECT_GT(std::ranges::max(likenesses) - std::ranges::min(likenesses), 0.1);
}

TEST(Sampler, AmplitudeTapsHaveTheGainsThatWereAskedFor) {
  std::vector<double> gains;
  const auto gain_at = [](double share) { return 1 + 0.5 * std::cos(4 * share); };
  for (int band = 0; band < 80; ++band) gains.push_back(gain_at((band + 0.5) / 80));
  std::vector<float> taps(data::kAmplitudeTaps);
  data::write_amplitude_taps(gains, taps.data());
  const double level = std::sqrt(std::inner_product(gains.begin(), gains.end(), gains.begin(), 0.0) / 80);
  const Box window = Box::of_size({1, 1, 1}).grow({5, 5, 5});
  for (const Double3& wave :
       {Double3{0.2, 0, 0}, Double3{0, 0.3, 0.4}, Double3{0.4, 0.4, 0.4}, Double3{0, 0, 0.8}}) {
    double response = 0;
    for_each_voxel(window, [&](const Int3& v) {
      response += taps[offset_in(window, v)] *
                  std::cos(std::numbers::pi * std::inner_product(wave.begin(), wave.end(), v.begin(), 0.0));
    });
    EXPECT_NEAR(response, gain_at(std::hypot(wave[0], wave[1], wave[2])) / level, 0.06);
  }
}

TEST(Sampler, AssumedBackgroundTakesItsShareOfUnlabelledVoxelsOnAnyShard) {
  const PlainDataset set;
  set.add("a", {16, 32, 32}, address, [](const Int3& v) { return v[2] < 3 ? v[2] % 2 : 9; });
  Config config = set.config({"data.patch=[16,32,40]", "data.ignore_label=9", "data.assume_background=0.25"});
  const data::TrainingData data(set.folder(), config, Group());
  const Batch whole = draw(data, config, 0);
  const Box shard{{3, 5, 7}, {9, 30, 22}};
  const Batch part = draw(data, config, 0, shard);
  for_each_voxel(shard, [&](const Int3& v) { ASSERT_EQ(part.class_at(v), whole.class_at(v)); });
  double assumed = 0;
  for_each_voxel(whole.box, [&](const Int3& v) {
    const int64_t w = v[2] - 4;
    if (w >= 3 && w < 32) {
      assumed += whole.class_at(v) == 0 ? 1 : 0;
    } else {
      ASSERT_EQ(whole.class_at(v), w >= 0 && w < 3 ? w % 2 : data::kIgnoredClass);
    }
  });
  EXPECT_NEAR(assumed / (16 * 32 * 29), 0.25, 0.02);
}

TEST(Sampler, EachShuffleHoldsEveryCaseOnce) {
  const PlainDataset set;
  for (int n = 0; n < 6; ++n) {
    set.add(
        std::to_string(n), {2, 2, 8}, [n](const Int3& v) { return n + v[2]; }, stripes);
  }
  Config config = set.config({"data.patch=[2,2,8]", "data.batch=6"});
  const data::TrainingData data(set.folder(), config, Group());
  const data::Sampler sampler(data, config, {}, 0, 6);
  for (int pass = 0; pass < 3; ++pass) {
    const Batch batch = draw(data, config, pass, {}, 0, 6);
    const std::vector<std::string> names = sampler.case_names(pass);
    EXPECT_THAT(names, testing::UnorderedElementsAre("0", "1", "2", "3", "4", "5"));
    for (int n = 0; n < 6; ++n) EXPECT_EQ(batch.value({0, 0, 0}, n), std::stof(names[n]));
  }
  EXPECT_NE(sampler.case_names(0), sampler.case_names(1));
}

TEST(Sampler, AThirdOfTheCropsFindEvenOneVoxel) {
  const PlainDataset set;
  set.add("a", {70, 70, 70}, address, [](const Int3& v) {
    return v == Int3{66, 3, 40} ? 5 : (v[0] < 2 ? 9 : 0);
  });
  Config config = set.config({"data.patch=[4,4,4]", "data.batch=120"});
  const Batch batch = draw(data::TrainingData(set.folder(), config, Group()), config, 0, {}, 0, 120);
  EXPECT_THAT(std::count(batch.classes.begin(), batch.classes.end(), 1),
              testing::AllOf(testing::Ge(12), testing::Le(28)));
}

TEST(Sampler, EveryCropHasALabelledVoxel) {
  const PlainDataset set;
  set.add("a", {64, 16, 16}, address, [](const Int3& v) { return v[0] == 41 ? v[1] / 15 : 7; });
  Config config = set.config({"data.patch=[4,4,4]", "data.ignore_label=7"});
  const data::TrainingData data(set.folder(), config, Group());
  EXPECT_THAT(data.class_voxels(), testing::ElementsAre(240, 16));
  for (int pass = 0; pass < 20; ++pass) {
    const Batch batch = draw(data, config, pass);
    EXPECT_EQ(std::count(batch.classes.begin(), batch.classes.end(), data::kIgnoredClass), 48);
  }
}

TEST(Sampler, ThreadsMayFillAtOnce) {
  const PlainDataset set;
  for (const char* name : {"a", "b", "c"}) set.add(name, {20, 40, name[0] - 60}, address, stripes);
  Config config = set.config({"data.patch=[16,16,16]", "data.augment=default"});
  const data::TrainingData data(set.folder(), config, Group());
  const data::Sampler sampler(data, config, Box::of_size(config.data.patch), 0, 2);
  const auto stage = [&](int64_t first) {
    std::vector<std::vector<std::byte>> batches;
    for (int64_t pass = first; pass < 300; pass += 3) {
      std::vector<std::byte>& batch = batches.emplace_back(sampler.staging_bytes());
      batch.resize(sampler.fill(pass, batch.data()));
    }
    return batches;
  };
  std::vector<std::future<decltype(stage(0))>> threads;
  for (int first = 0; first < 3; ++first) threads.push_back(std::async(std::launch::async, stage, first));
  for (int first = 0; first < 3; ++first) EXPECT_TRUE(threads[first].get() == stage(first));
}

TEST(Augmentation, WholeNumbersAreBlendedAsFloatsAre) {
  const auto samples_with = [](float corner) {
    const PlainDataset set;
    set.add(
        "a", {30, 30, 30},
        [&](const Int3& v) { return v == Int3{} ? corner : std::round(40 + 9 * speckle(v)); }, stripes);
    Config config = set.config(with_effects({"data.patch=[30,30,30]"}, {"rotation", "blur"}, 1));
    return draw(data::TrainingData(set.folder(), config, Group()), config, 0, {{8, 8, 8}, {22, 22, 22}})
        .image;
  };
  EXPECT_EQ(samples_with(1), samples_with(0.5F));
}

TEST(Augmentation, AnyShardSeesTheWholePatchsBits) {
  const PlainDataset set;
  set.add("a", {50, 45, 70}, speckle, stripes);
  set.add("b", {9, 30, 12}, speckle, stripes);
  const std::vector<std::vector<std::string>> variants{
      {"data.patch=[16,20,24]", "data.augment.rotation.range=[-180,180]"},
      {"data.patch=[16,20,24]", "data.augment.scaling.range=[1.9,2]",
       "data.augment.elastic.range=[0.2,0.25]"},
      {"data.patch=[4,24,24]", "data.augment.rotation.axes=d", "data.augment.low_resolution.range=[0.2,0.5]"},
      {"data.patch=[1,24,24]"},
      {"data.patch=[12,12,12]", "data.augment.rotation=0"},
      {"data.patch=[12,12,12]", "data.augment.rotation=0", "data.augment.scaling=0",
       "data.augment.elastic=0"}};
  for (const std::vector<std::string>& variant : variants) {
    Config config = set.config(with_effects(
        {"data.augment=default"},
        {"rotation", "scaling", "elastic", "noise", "blur", "gamma", "low_resolution", "missing_wedge"},
        0.6));
    for (const std::string& assignment : variant) config.set(assignment);
    const data::TrainingData data(set.folder(), config, Group());
    for (int pass = 0; pass < 30; ++pass) {
      const Random random(pass);
      const Int3 low = per_axis([&](int a) { return random.below(a, config.data.patch[a]); });
      const Box shard{low, per_axis([&](int a) {
                        return low[a] + 1 + random.below(3 + a, config.data.patch[a] - low[a]);
                      })};
      const Batch whole = draw(data, config, pass, {}, 0, 2);
      const Batch part = draw(data, config, pass, shard, 1, 1);
      int wrong = 0;
      for_each_voxel(shard, [&](const Int3& v) {
        wrong += part.value(v) != whole.value(v, 1) || part.class_at(v) != whole.class_at(v, 1);
      });
      ASSERT_EQ(wrong, 0) << testing::PrintToString(variant) << ", pass " << pass;
    }
  }
}

TEST(Augmentation, TurnsAndScalesImageAndLabelsAlike) {
  const PlainDataset set;
  const auto radius = [](const Int3& v) {
    return static_cast<float>(std::hypot(v[0] - 15.5, v[1] - 15.5, v[2] - 15.5));
  };
  set.add("ball", {32, 32, 32}, radius, [&](const Int3& v) { return radius(v) < 8; });
  Config config = set.config(with_effects({"data.patch=[32,32,32]", "data.augment.scaling.range=[0.8,0.8]"},
                                          {"rotation", "scaling"}, 1));
  const Batch batch = draw(data::TrainingData(set.folder(), config, Group()), config, 0);
  for_each_voxel(batch.box, [&](const Int3& v) {
    if (radius(v) < 3 || radius(v) > 16) return;
    ASSERT_NEAR(batch.value(v), 0.8 * radius(v), 0.15);
    if (std::abs(batch.value(v) - 8) > 0.5) {
      ASSERT_EQ(batch.class_at(v), batch.value(v) < 8);
    }
  });
}

TEST(Augmentation, AQuarterTurnAndAMirrorMoveVoxelsExactly) {
  const PlainDataset set;
  set.add("a", {3, 6, 6}, address, stripes);
  Config config = set.config(
      {"data.patch=[3,6,6]", R"(data.augment.rotation={"probability":1,"range":[90,90],"axes":["d"]})"});
  const data::TrainingData data(set.folder(), config, Group());
  const Batch turned = draw(data, config, 0);
  for_each_voxel(turned.box, [&](const Int3& v) {
    ASSERT_NEAR(turned.value(v), address({v[0], 5 - v[2], v[1]}), 0.01);
  });

  config = set.config({"data.patch=[3,6,6]", R"(data.augment.mirror=["w"])"});
  std::set<Int3> corners;
  for (int pass = 0; pass < 12; ++pass) corners.insert(voxel_at(draw(data, config, pass).image[0]));
  EXPECT_THAT(corners, testing::ElementsAre(Int3{0, 0, 0}, Int3{0, 0, 5}));
}

TEST(Augmentation, IntensityEffectsHaveTheirStatedStrength) {
  const PlainDataset set;
  set.add(
      "a", {40, 40, 40}, [](const Int3& v) { return 10 + 2 * speckle(v); }, stripes);
  Config plain = set.config({"data.patch=[40,40,40]"});
  const data::TrainingData data(set.folder(), plain, Group());
  const Box inner{{6, 6, 6}, {34, 34, 34}};
  const Batch before = draw(data, plain, 0, inner);
  const auto expect = [&](const std::string& effect, double strength, double mean, double deviation) {
    const Config config = set.config(
        {"data.patch=[40,40,40]",
         fmt::format(R"(data.augment.{0}={{"probability":1,"range":[{1},{1}]}})", effect, strength)});
    const Batch after = draw(data, config, 0, inner);
    data::ChannelSums sums;
    sums.add(after.image.data(), inner.voxels());
    EXPECT_NE(after.image, before.image) << effect;
    EXPECT_EQ(after.classes, before.classes) << effect;
    EXPECT_NEAR(sums.mean(inner.voxels()), mean, 0.08) << effect;
    EXPECT_NEAR(sums.deviation(inner.voxels()) / deviation, 1, 0.06) << effect;
  };
  expect("brightness", 1.5, 15, 3);
  expect("contrast", 1.5, 10, 3);
  expect("gamma", 2, 10, 2);
  expect("noise", 0.75, 10, 2.5);
  expect("blur", 1, 10, 2 * std::pow(2 * std::sqrt(std::numbers::pi), -1.5));
  expect("low_resolution", 0.5, 10, 2 * std::pow(0.75 * 0.75 + 0.25 * 0.25, 1.5));
}

TEST(Augmentation, TheWedgeRemovesWavesAlongTheBeamOnly) {
  const auto amplitude_left = [](int axis) {
    const PlainDataset set;
    set.add(
        "a", {24, 4, 24}, [axis](const Int3& v) { return std::cos(1.5F * static_cast<float>(v[axis] - 12)); },
        stripes);
    Config config = set.config(
        {"data.patch=[24,4,24]", R"(data.augment.missing_wedge={"probability":1,"range":[45,45]})"});
    return draw(data::TrainingData(set.folder(), config, Group()), config, 0).value({12, 2, 12});
  };
  EXPECT_NEAR(amplitude_left(0), 0, 0.05);
  EXPECT_NEAR(amplitude_left(2), 1, 0.05);
}

TEST(Augmentation, StagingOfZerosGivesPadding) {
  const Config config = Config::load("", {"data.patch=[4,4,4]"});
  const Box box = Box::of_size(config.data.patch);
  const std::vector<std::byte> staging(data::input_staging_bytes(config.data, 2, box, 1));
  std::vector<float> image(2 * 64, NAN);
  std::vector<int16_t> classes(64);
  data::compute_input(config.data, staging.data(), {image.data(), DType::fp32, 1, box, 2}, classes.data());
  EXPECT_THAT(image, testing::Each(0));
  EXPECT_THAT(classes, testing::Each(data::kIgnoredClass));
}

}  // namespace
}  // namespace shardseg::test
