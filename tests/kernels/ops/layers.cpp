#include <fmt/core.h>

#include <cmath>

#include "core/random.h"
#include "tests/kernels/op_suite.h"
#include "tests/support/layer_trial.h"

namespace shardseg::test {
namespace {

constexpr Int3 kOne{1, 1, 1};
constexpr Int3 kTwo{2, 2, 2};

/// A convolution that keeps its level's size.
struct Filter {
  int64_t channels;
  int64_t groups;
  Int3 kernel;
  Int3 stride = kOne;
  Int3 dilation = kOne;
  bool transposed = false;

  int64_t slack(int a) const { return (kernel[a] - 1) * dilation[a] + 1 - (transposed ? stride[a] : 1); }

  LayerCase in(DType type) const {
    const auto padding = [&](int a) {
      return fmt::format("[{}, {}]", slack(a) / 2, slack(a) - slack(a) / 2);
    };
    return {fmt::format(
                R"({{"kind": "{}", "channels": {}, "groups": {}, "kernel": {}, "stride": {}, "dilation": {},
                            "padding": [{}, {}, {}], "bias": false}})",
                transposed ? "conv_transpose" : "conv", channels, groups, to_string(kernel),
                to_string(stride), to_string(dilation), padding(0), padding(1), padding(2)),
            type, channels, transposed ? stride : kOne};
  }

  double operator()(const LayerSite& at) const {
    const int64_t width = channels / groups;
    const int64_t first = at.channel / width * width;
    double sum = 0;
    int64_t tap = -1;
    for_each_voxel(Box::of_size(kernel), [&](const Int3& offset) {
      ++tap;
      Int3 source{};
      for (int a = 0; a < 3; ++a) {
        const int64_t shift = offset[a] * dilation[a] - slack(a) / 2;
        if (transposed && (at.voxel[a] - shift) % stride[a] != 0) return;
        source[a] = transposed ? (at.voxel[a] - shift) / stride[a] : at.voxel[a] * stride[a] + shift;
      }
      if (!at.has(source)) return;
      for (int64_t i = 0; i < width; ++i) {
        const int64_t pair = transposed ? (first + i) * width + at.channel - first : at.channel * width + i;
        sum += at.input(source, first + i) * at.weight[pair * product(kernel) + tap];
      }
    });
    return sum;
  }
};

TEST_P(OpTest, DepthwiseConvolutionsMatchTheirDefinition) {
  int turn = 0;
  for (const Filter& filter : std::vector<Filter>{{12, 12, {3, 2, 3}},
                                                  {5, 5, {1, 3, 5}},
                                                  {16, 16, {1, 1, 7}},
                                                  {64, 64, {1, 2, 3}, kTwo},
                                                  {6, 6, {2, 1, 4}, kOne, {2, 1, 3}},
                                                  {32, 32, {2, 2, 3}, kTwo, kOne, true}}) {
    EXPECT_TRUE(matches_definition(device(), filter.in(kTypes[turn++ % 3]), filter));
  }
}

TEST_P(OpTest, GroupedDilatedAndTransposedConvolutionsMatchTheirDefinition) {
  int turn = 0;
  for (const Filter& filter : std::vector<Filter>{{6, 2, {3, 1, 2}, {1, 2, 1}, {2, 1, 3}},
                                                  {4, 1, {2, 3, 4}, kTwo, kOne, true},
                                                  {6, 3, {1, 3, 3}, {1, 2, 2}, {1, 1, 2}, true}}) {
    EXPECT_TRUE(matches_definition(device(), filter.in(kTypes[turn++ % 3]), filter));
  }
}

TEST_P(OpTest, ActivationsMatchTheirDefinitions) {
  const auto gelu = [](const LayerSite& at) {
    return at.input() * (1 + std::erf(at.input() / std::sqrt(2))) / 2;
  };
  const auto prelu = [](const LayerSite& at) {
    return at.input() * (at.input() > 0 ? 1 : at.weight[at.channel % at.weight.size()]);
  };
  for (const DType type : kTypes) {
    EXPECT_TRUE(matches_definition(device(), {R"({"kind": "gelu"})", type}, gelu));
    EXPECT_TRUE(matches_definition(device(), {R"({"kind": "prelu"})", type}, prelu));
    EXPECT_TRUE(matches_definition(device(), {R"({"kind": "prelu", "shared": true})", type}, prelu));
  }
}

TEST_P(OpTest, DropoutIsAFunctionOfTheVoxel) {
  const auto dropout = [](const LayerSite& at) {
    const Random draws = Random(0).fork("dropout").fork("layer").fork(0).fork(0).fork(at.n);
    return draws.uniform(offset_in(at.input_box, at.voxel) * 12 + at.channel) < 0.75F ? 0 : 4 * at.input();
  };
  EXPECT_TRUE(matches_definition(device(), {R"({"kind": "dropout", "rate": 0.75})", DType::bf16}, dropout));
}

TEST_P(OpTest, OverlappingPoolsMatchTheirDefinitions) {
  const auto pool = [](bool largest) {
    return [largest](const LayerSite& at) {
      double result = largest ? -HUGE_VAL : 0;
      const Box window = Box::of_size({3, 3, 3}).shift(per_axis([&](int a) { return 2 * at.voxel[a] - 1; }));
      for_each_voxel(window.intersect(at.input_box), [&](const Int3& voxel) {
        const double value = at.input(voxel, at.channel);
        result = largest ? std::max(result, value) : result + value / 27;
      });
      return result;
    };
  };
  const std::string window = R"("kernel": 3, "stride": 2, "padding": 1})";
  EXPECT_TRUE(matches_definition(device(), {R"({"kind": "max_pool", )" + window, DType::bf16}, pool(true)));
  EXPECT_TRUE(matches_definition(device(), {R"({"kind": "avg_pool", )" + window, DType::fp16}, pool(false)));
}

TEST_P(OpTest, UpsamplingMatchesItsDefinitions) {
  static constexpr Int3 kFactor{1, 2, 5};
  const auto nearest = [](const LayerSite& at) {
    return at.input(per_axis([&](int a) { return at.voxel[a] / kFactor[a]; }), at.channel);
  };
  const auto trilinear = [](const LayerSite& at) {
    double sum = 0;
    for_each_voxel(Box::of_size(kTwo), [&](const Int3& corner) {
      double share = 1;
      Int3 source{};
      for (int a = 0; a < 3; ++a) {
        const double position =
            (static_cast<double>(at.voxel[a]) + 0.5) / static_cast<double>(kFactor[a]) - 0.5;
        const double node = std::floor(position) + static_cast<double>(corner[a]);
        share *= 1 - std::abs(position - node);
        source[a] = std::clamp<int64_t>(std::lround(node), 0, at.input_box.high[a] - 1);
      }
      sum += share * at.input(source, at.channel);
    });
    return sum;
  };
  const std::string entry = R"({"kind": "upsample", "factor": [1, 2, 5], "mode": )";
  EXPECT_TRUE(matches_definition(device(), {entry + R"("nearest"})", DType::bf16, 12, kFactor}, nearest));
  EXPECT_TRUE(matches_definition(device(), {entry + R"("trilinear"})", DType::fp32, 12, kFactor}, trilinear));
}

}  // namespace
}  // namespace shardseg::test
