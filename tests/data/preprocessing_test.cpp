#include <gmock/gmock.h>

#include <cmath>

#include "core/random.h"
#include "core/voxels.h"
#include "data/labels.h"
#include "data/preprocess/prepared_case.h"
#include "data/preprocess/resampler.h"
#include "data/study/histogram.h"
#include "io/blocks.h"
#include "tests/support/volumes.h"

namespace shardseg::test {
namespace {

using testing::HasSubstr;

struct OneCase {
  OneCase(const Int3& shape, const Field& field, const io::Geometry& geometry = {}) {
    write_volume(files.images[0], shape, field, geometry);
  }
  std::vector<float> read(const std::string& json, const std::optional<Double3>& spacing = {}) const {
    data::PreparedCase prepared(files, data::Preprocessing::from_json(json), spacing);
    std::vector<float> values(product(prepared.grid().shape), NAN);
    prepared.read(Box::of_size(prepared.grid().shape), values.data());
    return values;
  }

  ScratchFolder scratch;
  data::CaseFiles files{"a", {scratch / "a.nii"}};
};

Field row_of(const std::vector<float>& values) {
  return [values](const Int3& v) { return values[v[2]]; };
}
auto are(const std::vector<float>& values) { return testing::Pointwise(testing::FloatNear(1e-5), values); }
float noise(const Int3& v) { return Random(3).fork(v[0]).fork(v[1]).normal(v[2]); }

TEST(Preprocessing, NormalisesByEachRule) {
  const OneCase one({1, 1, 8}, row_of({0, 2, 0, 6, NAN, 0, 0, 0}));
  const auto read = [&](const std::string& rule) {
    return one.read(R"({"crop": true, "channels": [{"kind": )" + rule + "}]}");
  };
  const float deviation = std::sqrt(56.0F / 9);
  EXPECT_THAT(read(R"("none")"), are({2, 0, 6, 0}));
  EXPECT_THAT(read(R"("zscore")"), are({-2 / deviation / 3, -8 / deviation / 3, 10 / deviation / 3, 0}));
  EXPECT_THAT(read(R"("masked_zscore")"), are({-1, 0, 1, 0}));
  EXPECT_THAT(read(R"("unit_range")"), are({1.0F / 3, 0, 1, 0}));
  EXPECT_THAT(read(R"("ct", "low": 1, "high": 5, "mean": 2, "deviation": 2)"), are({0, -0.5, 1.5, 0}));
  EXPECT_THAT(data::PreparedCase(one.files, {}).warnings(),
              testing::ElementsAre(HasSubstr("1 voxel(s) that are NaN")));
  EXPECT_THAT(OneCase({1, 1, 3}, row_of({0.1, 0.1, 0.1})).read(R"({"channels": [{"kind": "zscore"}]})"),
              are({0, 0, 0}));
}

TEST(Preprocessing, EveryOrientationGivesTheSameBits) {
  const Int3 shape{7, 10, 13};
  const io::Geometry upright = spaced({2, 1, 0.75});
  const Field field = [](const Int3& v) { return v[0] == 0 || v[2] > 10 ? 0 : std::round(100 * noise(v)); };
  const std::string json =
      R"({"reorient": true, "crop": true, "spacing": [1.5, 1.3, 1], "channels": [{"kind": "zscore"}]})";
  const std::vector<float> expected = OneCase(shape, field, upright).read(json);
  ASSERT_EQ(expected.size(), 8 * 8 * 8);
  Int3 order{0, 1, 2};
  do {
    for (int flips = 0; flips < 8; ++flips) {
      io::Geometry turned = upright;
      for (int a = 0; a < 3; ++a) {
        (*turned.spacing)[a] = (*upright.spacing)[order[a]];
        for (int k = 0; k < 3; ++k)
          (*turned.direction)[a][k] = (*upright.direction)[order[a]][k] * (flips >> a & 1 ? -1 : 1);
      }
      const Field stored = [&](const Int3& v) {
        Int3 voxel;
        for (int a = 0; a < 3; ++a) voxel[order[a]] = flips >> a & 1 ? shape[order[a]] - 1 - v[a] : v[a];
        return field(voxel);
      };
      ASSERT_EQ(OneCase(per_axis([&](int a) { return shape[order[a]]; }), stored, turned).read(json),
                expected);
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Preprocessing, AVoxelDoesNotDependOnTheBox) {
  const OneCase one({9, 30, 17}, noise, spaced({5, 0.6, 1.4}));
  const std::string json = R"({"axes": [2, 0, 1], "spacing": [1, 3, 1]})";
  const std::vector<float> whole = one.read(json);
  data::PreparedCase prepared(one.files, data::Preprocessing::from_json(json));
  const Box grid = Box::of_size(prepared.grid().shape);
  ASSERT_EQ(grid.size(), (Int3{24, 15, 18}));
  for (int trial = 0; trial < 50; ++trial) {
    const Random random(trial);
    const Box box = Box::of_size(per_axis([&](int a) {
                      return 1 + random.below(a, 12);
                    })).shift(per_axis([&](int a) { return random.below(3 + a, 22) - 5; }));
    std::vector<float> values(box.voxels(), NAN);
    prepared.read(box, values.data());
    for_each_voxel(box, [&](const Int3& v) {
      const bool inside = grid.contains(Box::of_size({1, 1, 1}).shift(v));
      ASSERT_EQ(values[offset_in(box, v)], inside ? whole[offset_in(grid, v)] : 0);
    });
  }
}

TEST(Preprocessing, ResamplesInPlaceAndKeepsThickSlicesSharp) {
  const OneCase ramp(
      {2, 1, 16}, [](const Int3& v) { return 100 * v[0] + v[2]; }, spaced({4, 1, 1}));
  const std::vector<float> finer = ramp.read(R"({"spacing": [2, 1, 0.5]})");
  ASSERT_EQ(finer.size(), 4 * 32);
  for (int d = 0; d < 4; ++d) {
    for (int w = 4; w < 28; ++w) EXPECT_NEAR(finer[d * 32 + w], (d < 2 ? 0 : 100) + w / 2.0 - 0.25, 1e-4);
  }
  EXPECT_EQ(ramp.read(R"({"spacing": [0, 1, 0.5]})").size(), 2 * 32);
  const OneCase stripes(
      {1, 1, 48}, [](const Int3& v) { return v[2] % 2; }, spaced({1, 1, 1}));
  EXPECT_NEAR(stripes.read(R"({"spacing": [1, 1, 3]})")[8], 0.5, 0.02) << "aliasing";
}

TEST(Preprocessing, LabelsVoteAndComeBackToTheirVoxels) {
  data::Preprocessing preprocessing;
  preprocessing.reorient = preprocessing.crop = true;
  preprocessing.spacing = {0.5, 0.4, 0.3};
  io::Geometry geometry = spaced({1, 1, 1});
  geometry.direction = {{{0, -1, 0}, {-1, 0, 0}, {0, 0, 1}}};
  const Box content{{1, 0, 2}, {6, 7, 8}};
  const data::CaseGrid grid = data::make_grid({6, 7, 9}, geometry, {content}, preprocessing, "");
  const auto label = [](const Int3& v) {
    return static_cast<int16_t>(noise(v) > 0 ? 7 : data::kIgnoredClass);
  };
  const Box all = Box::of_size(grid.shape);
  std::vector<int16_t> classes(all.voxels());
  data::Resampler(grid).classes(
      all,
      [&](const Box& box, int16_t* to) { for_each_voxel(box, [&](const Int3& v) { *to++ = label(v); }); },
      classes.data());
  int wrong = 0;
  for_each_voxel(content, [&](const Int3& v) {
    const Int3 nearest = per_axis([&](int a) {
      const data::Blend blend = grid.to_network(a, v[grid.axes[a]]);
      return blend.weight > 0.5 ? blend.second : blend.first;
    });
    wrong += classes[offset_in(all, nearest)] != label(v);
  });
  EXPECT_EQ(wrong, 0);
}

TEST(Preprocessing, ConvertsUnitsAndRefusesAbsurdResampling) {
  const std::string json = R"({"spacing": [2, 2, 2], "unit": "millimetre"})";
  EXPECT_EQ(
      OneCase({8, 8, 8}, noise, spaced({1000, 1000, 1000}, io::LengthUnit::micrometre)).read(json).size(),
      64);
  const OneCase wrong({20, 20, 20}, noise, spaced({0.2, 0.2, 0.2}));
  EXPECT_THAT(refusal([&] { wrong.read(json); }), HasSubstr("10x or more on every axis"));
  EXPECT_EQ(wrong.read(json, Double3{1, 2, 2}).size(), 10 * 20 * 20);
  EXPECT_EQ(wrong.read(R"({"spacing": [2, 2, 2], "max_resampling": 10})").size(), 8);
}

TEST(Preprocessing, SlantedSlicesGoOnOneAxisAndAreNeverMirrored) {
  const data::Preprocessing preprocessing{.reorient = true, .thick_axis = 0};
  for (int seed = 0; seed < 200; ++seed) {
    // A reflection in a random plane, of a frame whose handedness alternates.
    const Random random(seed);
    const Double3 normal{random.normal(0), random.normal(1), random.normal(2)};
    const double square = normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2];
    std::array<Double3, 3> direction{};
    for (int k = 0; k < 9; ++k) {
      const int row = k / 3;
      direction[row][k % 3] = ((row == k % 3 ? 1 : 0) - 2 * normal[row] * normal[k % 3] / square) *
                              (row == 0 && seed % 2 == 1 ? -1 : 1);
    }
    Double3 spacing{1, 1, 1};
    spacing[seed % 3] = 5;
    io::Geometry geometry = spaced(spacing);
    geometry.direction = direction;
    const data::CaseGrid grid = data::orient_grid({8, 8, 8}, geometry, {}, preprocessing);
    EXPECT_EQ(grid.axes[0], seed % 3);
    const bool odd_order = (grid.axes[0] + 1) % 3 != grid.axes[1];
    // Upright, D, H and W point along z, y and x, which is one reflection too.
    EXPECT_EQ((std::ranges::count(grid.flipped, true) + (odd_order ? 1 : 0) + seed) % 2, 0) << seed;
  }
}

TEST(Preprocessing, SurvivesJsonAndRefusesDamage) {
  const data::Preprocessing full{.reorient = true,
                                 .thick_axis = 2,
                                 .axes = {2, 0, 1},
                                 .crop = true,
                                 .ignores_empty = true,
                                 .channels = {{data::Normalization::ct, -1, 2, 0.5, 3}},
                                 .spacing = Double3{1, 2, 3},
                                 .shrink = {1, 2, 1.5},
                                 .unit = io::LengthUnit::angstrom,
                                 .max_resampling = 7,
                                 .mirror = {true, false, true},
                                 .swap = {{1, 2}}};
  EXPECT_EQ(data::Preprocessing::from_json(full.to_json()).to_json(), full.to_json());
  for (const char* json :
       {R"({"axes": [0, 0, 1]})", R"({"spacing": [1, -1, 1]})", R"({"channels": [{"kind": "x"}]})", "[1]",
        R"({"version": 3})", R"({"thick_axis": 3})", R"({"shrink": [1, 0, 1]})"}) {
    EXPECT_THAT(refusal([&] { data::Preprocessing::from_json(json); }),
                HasSubstr("The model's preprocessing"))
        << json;
  }
}

TEST(Preprocessing, TheHistogramFindsPercentilesInAnyOrder) {
  std::array<data::Histogram, 2> halves;
  for (int value = -1000; value < 1000; ++value) halves[value & 1].add(static_cast<float>(value));
  halves[1].merge(halves[0]);
  const data::ChannelNormalization rule = halves[1].ct_normalization();
  EXPECT_THAT((std::vector{rule.low, rule.high, rule.mean}), testing::ElementsAre(-990, 989, -0.5));
  EXPECT_NEAR(rule.deviation, 2000 / std::sqrt(12), 1e-3);
}

TEST(Preprocessing, ReadsAreSmallAndCoverEveryVoxelOnce) {
  const Box box{{3, 0, 0}, {200, 3000, 5000}};
  for (const Int3& block : {Int3{1, 1, 1}, Int3{64, 64, 64}, Int3{1, 3000, 5000}, Int3{512, 512, 512}}) {
    int64_t voxels = 0;
    for (const Box& part : io::reading_order(box, 2, block)) {
      ASSERT_TRUE(box.contains(part) && part.voxels() <= 1 << 21);
      voxels += part.voxels();
    }
    EXPECT_EQ(voxels, box.voxels());
  }
}

}  // namespace
}  // namespace shardseg::test
