// Whole numbers stay 1 or 2 bytes wide from the cache to the device, and still give preprocessing's bits.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>

#include "core/random.h"
#include "core/voxels.h"
#include "data/preprocess/prepared_case.h"
#include "data/sampling/input.h"
#include "data/sampling/sampler.h"
#include "tests/support/volumes.h"

namespace shardseg::test {
namespace {

constexpr Int3 kShape{35, 9, 37};  // Two bricks along two axes, of odd sizes.

struct Source {
  std::string name;
  int64_t voxel_bytes;  // Expected, with the label.
  float lowest;
  int64_t levels;
  std::string normalize = "zscore";
  int64_t channels = 1;
  int64_t classes = 3;
  bool masked = false;
  float odd_value = NAN;  // For one voxel, unless it is NaN.

  float value(const Int3& v, int64_t channel) const {
    const int64_t place = offset_in(Box::of_size(kShape), v);
    if (place == 2000 && !std::isnan(odd_value)) return odd_value;
    if (masked && v[2] > 20) return 0;
    const int64_t level = place < 2 ? place * (levels - 1) : Random(channel).below(place, levels);
    return lowest + static_cast<float>(level);
  }
};

class NarrowSources : public testing::TestWithParam<Source> {};

TEST_P(NarrowSources, AreStagedSmallAndGivePreprocessingsBits) {
  const Source& source = GetParam();
  const PlainDataset set;
  for (int64_t c = 0; c < source.channels; ++c) {
    write_volume(set.folder() / "images" / fmt::format("a_{:04}.nii", c), kShape,
                 [&](const Int3& v) { return source.value(v, c); });
  }
  const auto label = [&](const Int3& v) { return offset_in(Box::of_size(kShape), v) % source.classes; };
  write_volume(set.folder() / "labels/a.nii", kShape, [&](const Int3& v) { return label(v); });
  Config config = set.config({"data.patch=" + to_string(kShape), "data.normalize=" + source.normalize});
  config.data.crop = false;
  data::Preprocessing masked;
  masked.channels.assign(source.channels, {data::Normalization::masked_zscore});
  const data::TrainingData data(set.folder(), config, Group(), source.masked ? masked.to_json() : "");

  const Box box = Box::of_size(kShape);
  const data::Sampler sampler(data, config, box, 0, 1);
  std::vector<std::byte> staging(sampler.staging_bytes());
  const size_t used = sampler.fill(0, staging.data());
  EXPECT_EQ(used / box.voxels(), source.voxel_bytes);
  std::fill(staging.begin() + static_cast<ptrdiff_t>(used), staging.end(), std::byte{0xff});
  std::vector<float> image(box.voxels() * source.channels);
  std::vector<int16_t> classes(box.voxels());
  data::compute_input(config.data, staging.data(), {image.data(), DType::fp32, 1, box, source.channels},
                      classes.data());

  const auto preprocessing = data::Preprocessing::from_json(data.preprocessing());
  EXPECT_EQ(preprocessing.channels.at(0).kind == data::Normalization::masked_zscore, source.masked);
  std::vector<float> expected(image.size());
  data::PreparedCase(data.training_cases()[0], preprocessing).read(box, expected.data());
  int wrong = 0;
  for_each_voxel(box, [&](const Int3& v) {
    const int64_t i = offset_in(box, v);
    wrong += classes[i] != label(v);
    for (int64_t c = 0; c < source.channels; ++c) {
      wrong += std::bit_cast<uint32_t>(image[i * source.channels + c]) !=
               std::bit_cast<uint32_t>(expected[c * box.voxels() + i]);
    }
  });
  EXPECT_EQ(wrong, 0);
}

INSTANTIATE_TEST_SUITE_P(
    , NarrowSources,
    testing::Values(Source{"Bytes", 2, 0, 256}, Source{"SignedBytes", 2, -128, 256, "none"},
                    Source{"JustOverAByte", 3, 0, 257}, Source{"AllOf16Bits", 3, -32768, 65536},
                    Source{"JustOver16Bits", 5, 0, 65537}, Source{"ClippedCt", 3, -1024, 4096, "ct"},
                    Source{"MaskedChannels", 4, -1, 3, "auto", 3, 3, true},
                    Source{"MostNarrowClasses", 2, 0, 9, "zscore", 1, 128},
                    Source{"WideClasses", 3, 0, 9, "zscore", 1, 129},
                    Source{"AFraction", 5, 0, 9, "zscore", 1, 3, false, 0.5F},
                    Source{"ANegativeZero", 5, 0, 9, "none", 1, 3, false, -0.0F},
                    Source{"AnInfinity", 5, 0, 9, "zscore", 1, 3, false, INFINITY}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace shardseg::test
