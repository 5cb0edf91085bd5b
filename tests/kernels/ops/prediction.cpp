#include <gtest/gtest.h>

#include <cmath>

#include "kernels/kernel.h"
#include "tests/kernels/op_suite.h"

namespace shardseg::test {
namespace {

using namespace kernels;

TEST_P(OpTest, BlendTileAddsAMirroredActivatedTileWithItsWeights) {
  const Box tile_box = Box::of_size({3, 4, 5});
  const Box field_box{{-1, 0, -2}, {4, 5, 5}};
  const Values weights = random_values(12, 4);  // The three axes' in turn.
  const DeviceArray weight_table = array(weights);
  for (const DType type : kTypes) {
    for (const int64_t channels : {8, 32}) {
      const Values raw = random_values(tile_box.voxels() * channels, 1, type);
      const Values table = random_values(Activation::kRows * channels, 2);
      Values expected = random_values(field_box.voxels() * channels, 3);
      const DeviceArray tile = array(raw, type);
      const DeviceArray factors = array(table);
      const DeviceArray field = array(expected);
      const float* first = weight_table.floats();
      launch(BlendTile{{1, tile_box.size(), channels},
                       strided(tile.tensor(1, tile_box, channels).view({2, 0, 4}), {-1, 1, -1}),
                       {factors.floats(), channels, 0.25F},
                       field.tensor(1, field_box, channels).view({0, 0, 0}),
                       {first, first + 3, first + 7},
                       0.5F});
      for_each_voxel(tile_box, [&](const Int3& at) {
        const double weight = 0.5 * weights[at[0]] * weights[3 + at[1]] * weights[7 + at[2]];
        for (int64_t c = 0; c < channels; ++c) {
          const auto row = [&](int which) { return table[which * channels + c]; };
          const double value = raw[offset_in(tile_box, {2 - at[0], at[1], 4 - at[2]}) * channels + c];
          const double x =
              (value - row(Activation::kMean)) * row(Activation::kScale) + row(Activation::kShift);
          expected[offset_in(field_box, at) * channels + c] += weight * (x > 0 ? x : 0.25 * x);
        }
      });
      EXPECT_TRUE(close(field.read(), expected, 1e-5));
    }
  }
}

TEST_P(OpTest, BlendTileSharesRaisedWeightsAmongAllHolders) {
  const Box box = Box::of_size({1, 1, 2});
  // For each voxel, the tile's factor and then those of its holders.
  const DeviceArray factors = array(Values{0.5, 0.5, 1, 0.25, 0.25, 1, 1, 0, 0.5, 0.125, 0.5});
  const DeviceArray tile = array(Values(16, 1));
  const DeviceArray field = array(Values(16, 0));
  const float* first = factors.floats();
  launch(BlendTile{{1, box.size(), 8},
                   tile.tensor(1, box, 8).view(),
                   {},
                   field.tensor(1, box, 8).view(),
                   {first, first + 3, first + 5},
                   2,
                   {2, 1, 2},
                   0.1F});
  Values expected(8, 2 * 0.125 / (0.125 + 0.25));
  expected.resize(16, 2 * 0.1 / (0.1 + 0.1 + 0.1 + 0.125));
  EXPECT_TRUE(close(field.read(), expected, 1e-6));
}

TEST_P(OpTest, SampleFieldInterpolatesAcrossTurnedAxes) {
  constexpr int64_t kChannels = 16;
  const Box source = Box::of_size({4, 3, 5});
  const Box target = Box::of_size({6, 7, 3});
  const Int3 source_axis{2, 0, 1};
  const Double3 step{0.75, 0.5, 1};
  const Values values = random_values(source.voxels() * kChannels, 1);
  const DeviceArray field = array(values);
  const DeviceArray result = array(Values(target.voxels() * kChannels, NAN));
  const Int3 stride = field.tensor(1, source, kChannels).view().stride;
  SampleField op{
      {1, target.size(), kChannels}, field.floats(), -64, {}, result.tensor(1, target, kChannels).view()};
  std::array<Memory, 3> tables;
  for (int a = 0; a < 3; ++a) {
    std::vector<Tap> taps;
    for (int64_t i = 0; i < target.high[a]; ++i) {
      const double place = step[a] * static_cast<double>(i);
      const int64_t below = static_cast<int64_t>(place) * stride[source_axis[a]] + (a == 0 ? 64 : 0);
      taps.push_back({below, below + stride[source_axis[a]], static_cast<float>(place - std::floor(place))});
    }
    tables[a] = to_device(device(), taps);
    op.taps[a] = reinterpret_cast<const Tap*>(tables[a].get());
  }
  launch(op);
  Values expected(target.voxels() * kChannels);
  for_each_voxel(target, [&](const Int3& to) {
    for_each_voxel(source, [&](const Int3& from) {
      double weight = 1;
      for (int a = 0; a < 3; ++a) {
        const double distance =
            step[a] * static_cast<double>(to[a]) - static_cast<double>(from[source_axis[a]]);
        weight *= std::max(1 - std::abs(distance), 0.0);
      }
      for (int64_t c = 0; c < kChannels; ++c)
        expected[offset_in(target, to) * kChannels + c] +=
            weight * values[offset_in(source, from) * kChannels + c];
    });
  });
  EXPECT_TRUE(close(result.read(), expected, 1e-5));
}

TEST_P(OpTest, SwapChannelsTradesPartnersAndLeavesTheRest) {
  constexpr int64_t kChannels = 8;
  const Box box = Box::of_size({2, 3, 5});
  const std::vector<int32_t> partners{0, 4, 2, 5, 1, 3};
  const Values before = random_values(box.voxels() * kChannels, 1);
  const DeviceArray values = array(before);
  const Memory table = to_device(device(), partners);
  launch(SwapChannels{{1, box.size(), 1},
                      values.tensor(1, box, kChannels).view(),
                      reinterpret_cast<const int32_t*>(table.get()),
                      static_cast<int32_t>(partners.size())});
  Values expected = before;
  for (int64_t row = 0; row < std::ssize(before); row += kChannels) {
    for (size_t c = 0; c < partners.size(); ++c) expected[row + c] = before[row + partners[c]];
  }
  EXPECT_TRUE(close(values.read(), expected, 0));
}

TEST_P(OpTest, ApplyHeadIsAMatrixProductWithABias) {
  constexpr int64_t kVoxels = 37;
  constexpr int64_t kInputs = 24;
  for (const int64_t outputs : {8, 32}) {
    const Values features = random_values(kVoxels * kInputs, 1);
    const Values weights = random_values((kInputs + 1) * outputs, 2);
    const DeviceArray rows = array(features);
    const DeviceArray table = array(weights);
    const DeviceArray logits = array(Values(kVoxels * outputs, NAN));
    launch(ApplyHead{{1, {1, 1, kVoxels}, outputs}, rows.floats(), kInputs, table.floats(), logits.floats()});
    Values expected;
    for (int64_t i = 0; i < kVoxels * outputs; ++i) {
      double& sum = expected.emplace_back(weights[kInputs * outputs + i % outputs]);
      for (int64_t f = 0; f < kInputs; ++f)
        sum += features[i / outputs * kInputs + f] * weights[f * outputs + i % outputs];
    }
    EXPECT_TRUE(close(logits.read(), expected, 1e-5));
  }
}

TEST_P(OpTest, AddProbabilitiesAveragesAnEnsembleAndLeavesThePaddingOut) {
  constexpr int64_t kVoxels = 21;
  for (const bool softmax : {true, false}) {
    for (const int64_t outputs : {3, 8, 19}) {
      const int64_t width = pad_channels(outputs);
      const DeviceArray probabilities = array(Values(kVoxels * width, NAN));
      Values expected(kVoxels * width);
      for (const int member : {0, 1}) {
        // A softmax of such logits overflows, unless it takes the largest off first.
        const Values logits = random_values(kVoxels * width, member, DType::fp32, softmax ? 200 : 0, 3);
        const DeviceArray rows = array(logits);
        launch(AddProbabilities{{1, {1, 1, kVoxels}, 8},
                                rows.floats(),
                                probabilities.floats(),
                                outputs,
                                width,
                                softmax,
                                member == 0,
                                0.5F});
        device().synchronize();
        for (int64_t row = 0; row < kVoxels * width; row += width) {
          double total = 0;
          for (int64_t c = 0; c < outputs; ++c) total += std::exp(logits[row + c]);
          for (int64_t i = row; i < row + outputs; ++i)
            expected[i] += 0.5 * std::exp(logits[i]) / (softmax ? total : 1 + std::exp(logits[i]));
        }
      }
      EXPECT_TRUE(close(probabilities.read(), expected, 1e-5)) << outputs;
    }
  }
}

TEST_P(OpTest, AddMomentsAveragesValuesAndTheirSquares) {
  const Domain rows{1, {1, 1, 13}, 16};
  const DeviceArray means = array(Values(rows.elements(), NAN));
  const DeviceArray squares = array(Values(rows.elements(), NAN));
  std::array expected{Values(rows.elements()), Values(rows.elements())};
  for (const int pass : {0, 1, 2}) {
    const Values values = random_values(rows.elements(), pass);
    const DeviceArray uploaded = array(values);
    launch(AddMoments{rows, uploaded.floats(), means.floats(), pass < 2 ? squares.floats() : nullptr,
                      pass == 0, 0.25});
    device().synchronize();
    for (size_t i = 0; i < values.size(); ++i) {
      expected[0][i] += values[i] / 4;
      expected[1][i] += pass < 2 ? values[i] * values[i] / 4 : 0;
    }
  }
  EXPECT_TRUE(close(means.read(), expected[0], 1e-5));
  EXPECT_TRUE(close(squares.read(), expected[1], 1e-5));
}

TEST_P(OpTest, AddProbabilitiesKeepsAnOverflowVisible) {
  for (const bool softmax : {true, false}) {
    const DeviceArray logits = array({1, -INFINITY, 0, 0, 0, 0, 0, 0});
    const DeviceArray probabilities = array(Values(8));
    launch(AddProbabilities{{1, {1, 1, 1}, 8}, logits.floats(), probabilities.floats(), 2, 8, softmax});
    EXPECT_TRUE(std::isnan(probabilities.read()[1]));
  }
}

int16_t plain_choice(const double* scores, const Values& thresholds, const std::vector<int16_t>& class_of,
                     bool last_wins) {
  int best = -1;
  for (int c = 0; c < std::ssize(class_of); ++c) {
    if (!std::isfinite(scores[c])) return ChooseClass::kNotFinite;
    if (scores[c] > thresholds[c] && (best < 0 || last_wins || scores[c] > scores[best])) best = c;
  }
  return best < 0 ? int16_t{0} : class_of[best];
}

TEST_P(OpTest, ChooseClassTakesTheFirstBestOrTheLastAboveItsThreshold) {
  constexpr int64_t kVoxels = 300;
  for (const bool last_wins : {false, true}) {
    for (const int64_t outputs : {3, 19}) {
      const int64_t width = pad_channels(outputs);
      Values scores = random_values(kVoxels * width, 1);
      for (double& score : scores) score = std::round(2 * score);  // Many ties, also with a threshold.
      scores[width + 1] = NAN;
      scores[2 * width + outputs - 1] = INFINITY;
      Values thresholds(width, 1e38);
      std::vector<int16_t> class_of;
      for (int64_t c = 0; c < outputs; ++c) {
        thresholds[c] = static_cast<double>(1 + c % 3);
        class_of.push_back(static_cast<int16_t>(100 - c));
      }
      const DeviceArray rows = array(scores);
      const DeviceArray limits = array(thresholds);
      const Memory table = to_device(device(), class_of);
      std::vector<int16_t> classes(kVoxels, 7);
      const Memory result = to_device(device(), classes);
      launch(ChooseClass{{1, {1, 1, kVoxels}, 8},
                         rows.floats(),
                         width,
                         limits.floats(),
                         reinterpret_cast<const int16_t*>(table.get()),
                         last_wins,
                         reinterpret_cast<int16_t*>(result.get())});
      device().download(classes.data(), result.get(), kVoxels * sizeof(int16_t));
      for (int64_t i = 0; i < kVoxels; ++i)
        ASSERT_EQ(classes[i], plain_choice(&scores[i * width], thresholds, class_of, last_wins)) << i;
    }
  }
}

}  // namespace
}  // namespace shardseg::test
