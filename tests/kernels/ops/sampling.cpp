#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "data/sampling/staging.h"
#include "kernels/kernel.h"
#include "tests/kernels/op_suite.h"

namespace shardseg::test {
namespace {

using namespace kernels;

constexpr int64_t kImageChannels = 2;
constexpr Box kOwned{{2, 1, 3}, {6, 6, 8}};
constexpr Box kVolume{{1, 0, 2}, {7, 6, 8}};  // Of the source. Turned samples reach past it.

/// A batch whose headers are blank, with room for every effect.
struct Batch {
  explicit Batch(int64_t count) : samples(count) {
    DataConfig config{{8, 8, 8}};
    config.augment.elastic.probability = config.augment.missing_wedge.probability = 1;
    config.augment.low_resolution.probability = 0;
    config.augment.blur.high = 0.8;
    layout = data::lay_out_staging(config, kImageChannels, kOwned);
    bytes.resize(samples * layout.sample_bytes);
    used = samples * layout.header_bytes;
  }

  template <class T>
  T* part(int64_t n, int64_t offset) {
    return reinterpret_cast<T*>(bytes.data() + n * layout.header_bytes + offset);
  }
  SamplePlan& plan(int64_t n) { return *part<SamplePlan>(n, 0); }

  Values randomize(int64_t n, int64_t offset, int64_t count) {
    Values values = random_values(count, offset + n, DType::fp32, 0, 0.4);
    std::copy(values.begin(), values.end(), part<float>(n, offset));
    return values;
  }

  template <class T, class From>
  int64_t append(const std::vector<From>& values) {
    std::copy(values.begin(), values.end(), part<T>(0, used));
    return std::exchange(used,
                         round_up(used + std::ssize(values) * int64_t{sizeof(T)}, data::kStagingAlignment));
  }

  StagedSamples upload(Device& device) {
    memory = to_device(device, bytes);
    return {memory.get(), layout};
  }

  Domain grown(int64_t channels = kImageChannels) const { return {samples, layout.grown.size(), channels}; }
  int64_t index(int64_t n, const Int3& voxel, int64_t c) const {
    return voxel_index(layout.grown, n, voxel) * kImageChannels + c;
  }
  View view(const DeviceArray& array, const Int3& corner) const {
    return array.tensor(samples, layout.grown, kImageChannels).view(corner);
  }
  View view(const DeviceArray& array) const { return view(array, layout.grown.low); }

  int64_t samples;
  StagingLayout layout;
  std::vector<std::byte> bytes;
  int64_t used;
  Memory memory;
};

/// Calls `visit(sample, voxel, channel)`.
template <class Visit>
void for_each_value(int64_t samples, const Box& box, Visit visit) {
  for (int64_t i = 0; i < samples * kImageChannels; ++i)
    for_each_voxel(box, [&](const Int3& voxel) { visit(i / kImageChannels, voxel, i % kImageChannels); });
}

struct Source {
  Values values;  // As the network should see them.
  std::vector<int16_t> classes;
  Values bends;
};

/// Sample 0 is mirrored and holds floats. 1 is turned and holds bytes, and 2 is bent too and holds 16 bits.
Source stage_source(Batch& batch, int64_t n) {
  SamplePlan& plan = batch.plan(n);
  plan = {{{-1, 0, 0}, {0, 1, 0}, {0, 0, -1}}, {3.5F, 3.5F, 4.5F}, {0.5F, 0.5F, 0.5F}, 0, {1, 0}, {6, 6}};
  plan.blended = n > 0;
  plan.bent = n == 2;
  for (int i = 0; plan.blended && i < 9; ++i) plan.matrix[i / 3][i % 3] += Random(n).uniform(i, -0.4F, 0.4F);
  Source source{
      {}, {}, batch.randomize(n, batch.layout.bends, int64_t{3} * kBendKnots * kBendKnots * kBendKnots)};

  const Coding coding{-2, {true, -1, 3, 0.5F, 2}};
  std::fill_n(batch.part<Coding>(n, batch.layout.codings), kImageChannels, coding);
  std::vector<int> codes;
  for (int64_t i = 0; i < kVolume.voxels(); ++i) {
    source.classes.push_back(static_cast<int16_t>(Random(7).below(i, 3) * (n == 1 ? 1 : 200)));
    const std::array numbers{Random(8).below(i, 7) - 2, Random(9).below(i, 2) * (n == 2 ? 300 : 1)};
    for (const int64_t number : numbers) {
      codes.push_back(static_cast<int>(number + 2));
      source.values.push_back(numbers[0] == 0 && numbers[1] == 0 ? 0
                                                                 : 2 * std::clamp<double>(number, -1, 3) - 1);
    }
  }
  std::vector<SourceRow> rows;
  for (int64_t first = 0; first < kVolume.voxels(); first += 6) rows.push_back({2, 6, first});
  plan.rows_at = batch.append<SourceRow>(rows);
  plan.value_bytes = n == 0 ? 4 : n;
  plan.image_at = n == 0 ? batch.append<float>(source.values)
                         : (n == 1 ? batch.append<uint8_t>(codes) : batch.append<uint16_t>(codes));
  plan.class_bytes = n == 1 ? 1 : 2;
  plan.classes_at = n == 1 ? batch.append<int8_t>(source.classes) : batch.append<int16_t>(source.classes);
  return source;
}

double quadratic_spline(double x) {
  x = std::abs(x);
  return x < 0.5 ? 0.75 - x * x : 0.5 * std::pow(std::max(1.5 - x, 0.0), 2);
}

Double3 place_in_source(const SamplePlan& plan, const Values& bends, const Int3& voxel) {
  Double3 arm{};
  for (int a = 0; a < 3; ++a) arm[a] = static_cast<double>(voxel[a]) - plan.centre[a];
  const Box knots = Box::of_size({kBendKnots, kBendKnots, kBendKnots});
  for_each_voxel(plan.bent ? knots : Box(), [&](const Int3& knot) {
    double weight = 1;
    for (int a = 0; a < 3; ++a) {
      const double along = (static_cast<double>(voxel[a]) + 0.5) * plan.knots_per_voxel[a];
      weight *= quadratic_spline(along + 0.5 - static_cast<double>(knot[a]));
    }
    for (int a = 0; a < 3; ++a) arm[a] += weight * bends[3 * offset_in(knots, knot) + a];
  });
  Double3 place{plan.centre[0], plan.centre[1], plan.centre[2]};
  for (int i = 0; i < 9; ++i) place[i / 3] += plan.matrix[i / 3][i % 3] * arm[i % 3];
  return place;
}

TEST_P(OpTest, SampleWarpDecodesInterpolatesAndVotes) {
  Batch batch(3);
  const std::array sources{stage_source(batch, 0), stage_source(batch, 1), stage_source(batch, 2)};
  const DeviceArray image = array(Values(batch.grown().elements()));
  std::vector<int16_t> classes(3 * kOwned.voxels(), 77);
  const Memory on_device = to_device(device(), classes);
  launch(SampleWarp{batch.grown(1), batch.upload(device()), batch.view(image),
                    reinterpret_cast<int16_t*>(on_device.get())});
  device().download(classes.data(), on_device.get(), classes.size() * sizeof(int16_t));

  Values expected(batch.grown().elements());
  for_each_value(3, kOwned, [&](int64_t n, const Int3& voxel, int64_t c) {
    const Double3 place = place_in_source(batch.plan(n), sources[n].bends, voxel);
    const Int3 below = per_axis([&](int a) { return static_cast<int64_t>(std::floor(place[a])); });
    std::map<int16_t, double> votes;
    for_each_voxel(Box::of_size({2, 2, 2}).shift(below), [&](const Int3& corner) {
      double weight = 1;
      for (int a = 0; a < 3; ++a) weight *= 1 - std::abs(place[a] - static_cast<double>(corner[a]));
      const bool inside = is_inside(kVolume, corner);
      votes[inside ? sources[n].classes[offset_in(kVolume, corner)] : SampleWarp::kOutside] += weight;
      if (inside)
        expected[batch.index(n, voxel, c)] +=
            weight * sources[n].values[offset_in(kVolume, corner) * kImageChannels + c];
    });
    const double chosen = votes[classes[voxel_index(kOwned, n, voxel)]];
    for (const auto& [label, share] : votes) EXPECT_GE(chosen, share - 1e-4) << n << to_string(voxel);
  });
  EXPECT_TRUE(close(image.read(), expected, 1e-5));
  EXPECT_GT(std::count(classes.begin(), classes.end(), SampleWarp::kOutside), 0);
}

TEST_P(OpTest, WarpIdsVotesAsSampleWarpDoes) {
  constexpr int64_t kSpread = (int64_t{1} << 54) + 1;
  Batch batch(3);
  for (int64_t n = 0; n < 3; ++n) {
    const std::vector<int16_t> classes = stage_source(batch, n).classes;
    std::vector<int64_t> ids(classes.begin(), classes.end());
    for (int64_t& id : ids) id *= n == 2 ? kSpread : 1;
    batch.plan(n).id_bytes = std::array{2, 1, 8}[n];
    batch.plan(n).ids_at = n == 0 ? batch.append<uint16_t>(ids)
                                  : (n == 1 ? batch.append<uint8_t>(ids) : batch.append<int64_t>(ids));
  }
  const StagedSamples staged = batch.upload(device());
  const DeviceArray image = array(Values(batch.grown().elements()));
  std::vector<int16_t> classes(3 * kOwned.voxels());
  std::vector<int64_t> ids(batch.grown(1).elements(), 77);
  std::vector<int16_t> kinds(ids.size(), 77);
  const std::array buffers{to_device(device(), classes), to_device(device(), ids),
                           to_device(device(), kinds)};
  launch(SampleWarp{batch.grown(1), staged, batch.view(image), reinterpret_cast<int16_t*>(buffers[0].get())});
  launch(
      WarpIds{batch.grown(1),
              staged,
              {reinterpret_cast<int64_t*>(buffers[1].get()), reinterpret_cast<int16_t*>(buffers[2].get())}});
  device().download(classes.data(), buffers[0].get(), classes.size() * sizeof(int16_t));
  device().download(ids.data(), buffers[1].get(), ids.size() * sizeof(int64_t));
  device().download(kinds.data(), buffers[2].get(), kinds.size() * sizeof(int16_t));
  for_each_value(3, kOwned, [&](int64_t n, const Int3& voxel, int64_t /*channel*/) {
    const int16_t expected = classes[voxel_index(kOwned, n, voxel)];
    const int64_t at = voxel_index(batch.layout.grown, n, voxel);
    EXPECT_EQ(kinds[at], expected);
    EXPECT_EQ(ids[at], std::max<int64_t>(expected, 0) * (n == 2 ? kSpread : 1));
  });
}

TEST_P(OpTest, InstanceTargetsSayWhatIsJoinedAndWhatIsUnknown) {
  const Box owned = Box::of_size({1, 1, 6});
  const Box grown = owned.grow({1, 1, 2});
  constexpr int64_t kOne = int64_t{1} << 60;
  // Along W from -2. The voxel 4 is unlabelled.
  const std::array<int64_t, 10> row{kOne, kOne, kOne, kOne + 1, kOne + 1, 0, 0, 7, 7, 7};
  std::vector<int64_t> ids;
  std::vector<int16_t> kinds;
  for_each_voxel(grown, [&](const Int3& voxel) {
    ids.push_back(row[voxel[2] + 2]);
    kinds.push_back(static_cast<int16_t>(voxel[2] == 4 ? -1 : (ids.back() != 0 ? 1 : 0)));
  });
  std::vector<int16_t> codes{1, 1, 1, 0, -1, 1};
  const std::array buffers{to_device(device(), codes), to_device(device(), ids), to_device(device(), kinds)};
  launch(InstanceTargets{
      {1, owned.size(), 1},
      owned,
      grown,
      {reinterpret_cast<int64_t*>(buffers[1].get()), reinterpret_cast<int16_t*>(buffers[2].get())},
      reinterpret_cast<int16_t*>(buffers[0].get()),
      {-1}});
  device().download(codes.data(), buffers[0].get(), codes.size() * sizeof(int16_t));
  constexpr int kInside = 0b00111101;
  constexpr int kCore = 2;
  constexpr int kLeft = 64;
  constexpr int kRight = 128;
  EXPECT_EQ(codes, (std::vector<int16_t>{kInside | kCore | kLeft, kInside | kRight, kInside | kCore | kLeft,
                                         kRight << instance::kUnknownShift, -1,
                                         kInside | kCore | kRight | kLeft << instance::kUnknownShift}));
}

TEST_P(OpTest, SampleToneBlanksCuboidsAndAddsAHill) {
  Batch batch(1);
  const Box blank{{3, 2, 4}, {5, 9, 6}};
  SamplePlan& plan = batch.plan(0);
  plan.cuboid_count = 1;
  plan.hill_lift = 0.5;
  for (int a = 0; a < 3; ++a) {
    plan.cuboids[0][0][a] = static_cast<int32_t>(blank.low[a]);
    plan.cuboids[0][1][a] = static_cast<int32_t>(blank.high[a]);
    plan.hill_top[a] = static_cast<float>(2 + a);
    plan.hill_steepness[a] = 0.25;
  }
  std::fill_n(batch.part<Tone>(0, batch.layout.tones), kImageChannels, Tone{0, 1, 0, 1, 0, 0, 7, -3});
  const Values values = random_values(batch.grown().elements(), 1);
  Values expected(kOwned.voxels() * kImageChannels);
  for_each_value(1, kOwned, [&](int64_t n, const Int3& at, int64_t c) {
    const double hill = std::exp(0.5 - std::pow(std::hypot(at[0] - 2, at[1] - 3, at[2] - 4) / 4, 2));
    expected[offset_in(kOwned, at) * kImageChannels + c] =
        (is_inside(blank, at) ? 7 : values[batch.index(n, at, c)]) - 3 * hill;
  });
  const DeviceArray from = array(values);
  const DeviceArray result = array(Values(expected.size(), NAN));
  const Tensor image = result.tensor(1, kOwned, kImageChannels);
  launch(SampleTone{domain_of(image), batch.upload(device()), batch.view(from, kOwned.low),
                    batch.view(from, kOwned.low), image.view()});
  EXPECT_TRUE(close(result.read(), expected, 1e-5));
}

TEST_P(OpTest, SampleFilterIsSeparableWithTapsForEachPosition) {
  Batch batch(2);
  const StagingLayout& layout = batch.layout;
  const Int3 reach{2, 1, 2};
  batch.plan(1).filtered = true;
  std::array<Values, 3> taps;
  for (int a = 0; a < 3; ++a) {
    batch.plan(1).filter_reach[a] = static_cast<int32_t>(reach[a]);
    taps[a] = batch.randomize(1, layout.taps[a], layout.grown.size()[a] * layout.tap_count);
  }
  const Values values = random_values(batch.grown().elements(), 1);
  const std::array sides{array(values), array(Values(values.size()))};
  const StagedSamples staged = batch.upload(device());
  for (int axis = 0; axis < 3; ++axis)
    launch(SampleFilter{batch.grown(), staged, batch.view(sides[axis % 2]), batch.view(sides[1 - axis % 2]),
                        axis});

  const Values result = sides[1].read();
  Values found;
  Values expected;
  for_each_value(2, kOwned, [&](int64_t n, const Int3& voxel, int64_t c) {
    found.push_back(result[batch.index(n, voxel, c)]);
    double& sum = expected.emplace_back();
    if (n == 0) return;  // It is not filtered, and stays where it was.
    for_each_voxel(Box::of_size({1, 1, 1}).shift(voxel).grow(reach), [&](const Int3& near) {
      double weight = 1;
      for (int a = 0; a < 3; ++a)
        weight *= taps[a][(voxel[a] - layout.grown.low[a]) * layout.tap_count + layout.tap_count / 2 +
                          near[a] - voxel[a]];
      sum += weight * values[batch.index(n, near, c)];
    });
  });
  EXPECT_TRUE(close(found, expected, 1e-5));
}

TEST_P(OpTest, SampleWedgeFiltersDepthAndWidthIntoTheOtherBuffer) {
  Batch batch(3);
  const std::array before{random_values(batch.grown().elements(), 1),
                          random_values(batch.grown().elements(), 2)};
  std::array expected = before;
  for (const int64_t n : {0, 1}) {
    batch.plan(n).wedged = true;
    batch.plan(n).filtered = n == 1;
    const Values taps = batch.randomize(n, batch.layout.wedge, int64_t{kWedgeWidth} * kWedgeWidth);
    for_each_value(1, kOwned, [&](int64_t /*first*/, const Int3& voxel, int64_t c) {
      const Box window = Box::of_size({1, 1, 1}).shift(voxel).grow({kWedgeReach, 0, kWedgeReach});
      double& sum = expected[1 - n][batch.index(n, voxel, c)] = 0;
      for_each_voxel(window, [&](const Int3& near) {
        sum += taps[offset_in(window, near)] * before[n][batch.index(n, near, c)];
      });
    });
  }
  const std::array sides{array(before[0]), array(before[1])};
  launch(SampleWedge{batch.grown(), batch.upload(device()), batch.view(sides[0]), batch.view(sides[1])});
  for (const int side : {0, 1}) EXPECT_TRUE(close(sides[side].read(), expected[side], 1e-5));
}

TEST_P(OpTest, SampleToneTakesTheLastBufferAndAddsNoiseByGlobalVoxel) {
  Batch batch(4);
  const std::array<Tone, kImageChannels> tones{{{-1, 4, 1.5F, 2, 0.25F, 0}, {0, 1, 0, 0.5F, -1, 0.3F}}};
  for (int64_t n = 0; n < 4; ++n) {
    batch.plan(n).filtered = n % 2 == 1;
    batch.plan(n).wedged = n / 2 == 1;
    batch.plan(n).noise = Random(n);
    std::copy(tones.begin(), tones.end(), batch.part<Tone>(n, batch.layout.tones));
  }
  const std::array values{random_values(batch.grown().elements(), 1),
                          random_values(batch.grown().elements(), 2)};
  Values expected(4 * kOwned.voxels() * kImageChannels);
  for_each_value(4, kOwned, [&](int64_t n, const Int3& at, int64_t c) {
    const double x = values[n == 1 || n == 2 ? 1 : 0][batch.index(n, at, c)];
    const double noise = Random(n).normal(((c * 65536 + at[0]) * 65536 + at[1]) * 65536 + at[2]);
    expected[voxel_index(kOwned, n, at) * kImageChannels + c] =
        c == 0 ? 2 * std::pow(std::max(x + 1, 0.0) / 4, 1.5) + 0.25 : 0.5 * x - 1 + 0.3 * noise;
  });
  const std::array sides{array(values[0]), array(values[1])};
  const StagedSamples staged = batch.upload(device());
  for (const DType type : kTypes) {
    const DeviceArray result = array(Values(expected.size(), NAN), type);
    const Tensor image = result.tensor(4, kOwned, kImageChannels);
    launch(SampleTone{domain_of(image), staged, batch.view(sides[0], kOwned.low),
                      batch.view(sides[1], kOwned.low), image.view()});
    EXPECT_TRUE(close(result.read(), expected, tolerance_of(type)));
  }
}

}  // namespace
}  // namespace shardseg::test
