#include <gtest/gtest.h>
#include <cmath>

#include "kernels/kernel.h"
#include "tests/kernels/op_suite.h"

namespace shardseg::test {
namespace {

TEST_P(OpTest, ConversionRoundsToNearestEvenAndKeepsSpecialValues) {
  Values values{0,    1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11, 1 + 0x3p-11, 65504,    65519,     65520,
                -1e6, 0x1p-24,    0x1p-25,    0x3p-25,     -0x1p-15,    INFINITY, -INFINITY, NAN};
  for (int exponent = -28; exponent < 20; exponent += 3) {
    for (const double value : random_values(3, exponent + 100)) values.push_back(std::ldexp(value, exponent));
  }
  for (const DType type : kTypes) {
    for (const int64_t row : {1, 8, 16}) {
      const kernels::Domain all{1, {1, 1, std::ssize(values) / row}, row};
      const DeviceArray wide = array(values);
      const DeviceArray narrow = array(Values(values.size()), type);
      launch(kernels::Transfer{all, kernels::flat_view(wide.data(), DType::fp32, all),
                               kernels::flat_view(narrow.data(), type, all)});
      launch(kernels::Transfer{all, kernels::flat_view(narrow.data(), type, all),
                               kernels::flat_view(wide.data(), DType::fp32, all)});
      for (const Values& result : {narrow.read(), wide.read()}) {
        for (size_t i = 0; i < values.size(); ++i) {
          const double expected = rounded(values[i], type);
          EXPECT_TRUE(result[i] == expected || (std::isnan(result[i]) && std::isnan(expected)))
              << values[i] << " as " << name_of(type) << " gave " << result[i];
        }
      }
    }
  }
}

TEST_P(OpTest, FillWritesExactlyItsDomain) {
  for (const DType type : kTypes) {
    for (const int64_t count : {0, 1, 37, 40, 192}) {
      Values expected(200, 7);
      const DeviceArray target = array(expected, type);
      launch(kernels::Fill{kernels::Domain::flat(count),
                           kernels::flat_view(target.data(), type, kernels::Domain::flat(count)), -2});
      std::fill_n(expected.begin(), count, -2);
      EXPECT_EQ(target.read(), expected);
    }
  }
}

TEST_P(OpTest, TransferActivatesIntoAChannelSliceOfABox) {
  const Box from_box{{1, 0, 2}, {5, 4, 9}};
  const Box to_box{{2, 1, 0}, {7, 4, 7}};
  const Box box = from_box.intersect(to_box);
  for (const DType type : kTypes) {
    for (const int64_t channels : {3, 8, 24, 32}) {
      const bool add = channels > 8;
      const Values source = random_values(2 * from_box.voxels() * channels, 1, type);
      const Values table = random_values(2 * kernels::Activation::kRows * channels, 2);
      Values expected = random_values(2 * to_box.voxels() * (channels + 8), 3, type);
      const DeviceArray from = array(source, type);
      const DeviceArray to = array(expected, type);
      const DeviceArray on_device = array(table);
      launch(kernels::Transfer{{2, box.size(), channels},
                               from.tensor(2, from_box, channels).view(box.low),
                               to.tensor(2, to_box, channels + 8).view(box.low, 0, 8),
                               {on_device.floats(), channels, 0.25F},
                               add});
      for (int64_t i = 0; i < 2 * channels; ++i) {
        const int64_t n = i / channels;
        const int64_t c = i % channels;
        const auto row = [&](int which) {
          return table[(n * kernels::Activation::kRows + which) * channels + c];
        };
        for_each_voxel(box, [&](const Int3& voxel) {
          const double raw = source[voxel_index(from_box, n, voxel) * channels + c];
          const double x = (raw - row(kernels::Activation::kMean)) * row(kernels::Activation::kScale) +
                           row(kernels::Activation::kShift);
          double& target = expected[voxel_index(to_box, n, voxel) * (channels + 8) + 8 + c];
          target = (add ? target : 0) + (x > 0 ? x : x / 4);
        });
      }
      EXPECT_TRUE(close(to.read(), expected, tolerance_of(type))) << channels;
    }
  }
}

TEST_P(OpTest, UnfoldGathersWindowsAndZeroesThePadding) {
  const Box in = Box::of_size({4, 5, 7});
  const Box out = Box::of_size({2, 3, 5});
  std::vector<int64_t> offsets;
  for_each_voxel(Box::of_size({3, 3, 3}),
                 [&](const Int3& tap) { offsets.push_back(voxel_index(in, 0, tap)); });
  offsets.resize(32);
  const Memory table = to_device(device(), offsets);
  for (const DType type : kTypes) {
    const Values image = random_values(2 * in.voxels(), 4, type);
    const DeviceArray from = array(image);
    const DeviceArray to = array(Values(2 * out.voxels() * 32, NAN), type);
    launch(kernels::Unfold{{2, out.size(), 32},
                           from.tensor(2, in, 1).view(),
                           to.tensor(2, out, 32).view(),
                           reinterpret_cast<const int64_t*>(table.get()),
                           27});
    Values expected;
    for (const int64_t n : {0, 1}) {
      for_each_voxel(out, [&](const Int3& corner) {
        for_each_voxel(Box::of_size({3, 3, 3}).shift(corner),
                       [&](const Int3& at) { expected.push_back(image[voxel_index(in, n, at)]); });
        expected.insert(expected.end(), 5, 0);
      });
    }
    EXPECT_EQ(to.read(), expected);
  }
}

TEST_P(OpTest, PoolingAndItsGradient) {
  const Int3 size{2, 1, 3};
  const Box coarse = Box::of_size({3, 2, 3});
  const Box fine = coarse.refine(size);
  for (const kernels::PoolKind kind :
       {kernels::PoolKind::max, kernels::PoolKind::average, kernels::PoolKind::first}) {
    for (const DType type : kTypes) {
      const int64_t channels = type == DType::fp16 ? 8 : 16;
      Values x = random_values(fine.voxels() * channels, 5);
      for (double& value : x) value = std::round(value);  // Many ties.
      const Values upstream = random_values(coarse.voxels() * channels, 6, type);
      Values pooled(upstream.size());
      Values gradient(x.size());
      for (int64_t c = 0; c < channels; ++c) {
        for_each_voxel(coarse, [&](const Int3& at) {
          std::vector<int64_t> window;
          for_each_voxel(Box::of_size({1, 1, 1}).shift(at).refine(size),
                         [&](const Int3& v) { window.push_back(voxel_index(fine, 0, v) * channels + c); });
          if (kind == kernels::PoolKind::max)
            window = {
                *std::max_element(window.begin(), window.end(), [&](auto a, auto b) { return x[a] < x[b]; })};
          if (kind == kernels::PoolKind::first) window.resize(1);
          const int64_t o = voxel_index(coarse, 0, at) * channels + c;
          for (const int64_t i : window) {
            pooled[o] += x[i] / static_cast<double>(window.size());
            gradient[i] = upstream[o] / static_cast<double>(window.size());
          }
        });
      }
      const DeviceArray input = array(x, type);
      const DeviceArray output = array(Values(pooled.size(), NAN), type);
      const DeviceArray from_above = array(upstream, type);
      const kernels::Domain domain{1, coarse.size(), channels};
      const kernels::PoolWindows windows{input.tensor(1, fine, channels).view(), size, kind};
      launch(kernels::Pool{domain, windows, output.tensor(1, coarse, channels).view()});
      launch(kernels::PoolGradient{domain, windows, from_above.tensor(1, coarse, channels).view()});
      EXPECT_TRUE(close(output.read(), pooled, tolerance_of(type)));
      EXPECT_TRUE(close(input.read(), gradient, tolerance_of(type)));
    }
  }
}

TEST_P(OpTest, CountsZerosAndFindsWhatIsNotFinite) {
  const Box box = Box::of_size({3, 7, 61});
  Values values(box.voxels() * 8, 0x1p-24);
  for (int64_t voxel = 0; voxel < box.voxels(); voxel += 3) values[voxel * 8 + 2] = values[voxel * 8 + 7] = 0;
  values[8 * 1000 + 4] = INFINITY;
  const DeviceArray gradient = array(values, DType::fp16);
  const Tensor tensor = gradient.tensor(1, box, 8);
  const DeviceArray sums = array(Values(8, NAN));
  const DeviceArray tally = array({0, 1, 2});
  launch(kernels::CountZeros{kernels::domain_of(tensor), tensor.view(), sums.floats()});
  launch(kernels::TallyZeros{{}, sums.floats(), 5, box.voxels(), tally.floats()});
  EXPECT_EQ(tally.read(), (Values{0, 1 + 427, 2 + 5 * 1281}));

  launch(kernels::FindNonFinite{kernels::domain_of(tensor), tensor.view(), sums.floats()});
  const Values found = sums.read();
  for (int c = 0; c < 8; ++c) EXPECT_EQ(std::isfinite(found[c]), c != 4);
  launch(kernels::CountZeros{{1, {0, 7, 61}, 8}, tensor.view(), sums.floats()});
  EXPECT_EQ(sums.read(), Values(8, 0));
}

}  // namespace
}  // namespace shardseg::test
