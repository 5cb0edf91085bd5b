#include <numbers>

#include "core/voxels.h"
#include "data/sampling/augment.h"

namespace shardseg::data {
namespace {

constexpr double kPi = std::numbers::pi;

std::vector<double> gaussian(double sigma, int64_t reach) {
  std::vector<double> taps;
  double total = 0;
  for (int64_t t = -reach; t <= reach; ++t) {
    total += taps.emplace_back(t == 0 ? 1 : std::exp(-static_cast<double>(t * t) / (2 * sigma * sigma)));
  }
  for (double& tap : taps) tap /= total;
  return taps;
}

/// The inverse Fourier transform of the frequencies with |k_d| <= slope * |k_w|, at a voxel.
double wedge_response(double slope, int d, int w) {
  constexpr int kSteps = 64;
  double sum = 0;
  for (int step = 0; step < kSteps; ++step) {
    const double k_w = (step + 0.5) * kPi / kSteps;
    const double highest = std::min(slope * k_w, kPi);
    sum += std::cos(k_w * w) * (d == 0 ? highest : std::sin(highest * d) / d);
  }
  return sum / (kPi * kSteps);
}

}  // namespace

void write_filter_taps(double sigma, double zoom, int64_t first, int64_t end, int64_t layout_reach,
                       float* taps) {
  const int64_t reach = blur_reach(sigma);
  const std::vector<double> blur = gaussian(sigma, reach);
  for (int64_t position = first; position < end; ++position, taps += 2 * layout_reach + 1) {
    std::fill_n(taps, 2 * layout_reach + 1, 0.0F);
    // Each coarse voxel takes the fine one under its centre, and they are interpolated linearly.
    const double coarse = (static_cast<double>(position) + 0.5) * zoom - 0.5;
    for (const double neighbour : {std::floor(coarse), std::floor(coarse) + 1}) {
      const double weight = 1 - std::abs(coarse - neighbour);
      if (weight == 0) continue;
      const int64_t shift = static_cast<int64_t>(std::floor((neighbour + 0.5) / zoom)) - position;
      for (int64_t t = -reach; t <= reach; ++t)
        taps[layout_reach + shift + t] += static_cast<float>(weight * blur[reach + t]);
    }
  }
}

void write_wedge_taps(double degrees, float* taps) {
  const double slope = std::tan(degrees * kPi / 180);
  const auto window = [](int t) { return std::cos(kPi * t / (2 * kernels::kWedgeReach + 2)); };
  double total = 0;
  for (int k = 0; k < kernels::kWedgeWidth * kernels::kWedgeWidth; ++k) {
    const int d = k / kernels::kWedgeWidth - kernels::kWedgeReach;
    const int w = k % kernels::kWedgeWidth - kernels::kWedgeReach;
    taps[k] = static_cast<float>(wedge_response(slope, d, w) * window(d) * window(w));
    total += taps[k];
  }
  // So small a filter cannot tell the lowest frequencies apart. They are all kept, and with them the mean.
  const std::vector<double> low_pass = gaussian(kernels::kWedgeReach / 1.5, kernels::kWedgeReach);
  for (int k = 0; k < kernels::kWedgeWidth * kernels::kWedgeWidth; ++k) {
    taps[k] += static_cast<float>((1 - total) * low_pass[k / kernels::kWedgeWidth] *
                                  low_pass[k % kernels::kWedgeWidth]);
  }
}

void write_amplitude_taps(const std::vector<double>& gains, float* taps) {
  constexpr int64_t kReach = kernels::kWedgeReach;
  const auto bands = static_cast<double>(gains.size());
  double power = 0;
  for (const double gain : gains) power += gain * gain / bands;
  // The inverse transform of a function of the radius is one too. By the squared distance.
  std::vector<double> radial(3 * kReach * kReach + 1);
  for (size_t square = 0; square < radial.size(); ++square) {
    const double distance = std::sqrt(square);
    for (size_t band = 0; band < gains.size(); ++band) {
      const double k = (static_cast<double>(band) + 0.5) * kPi / bands;
      radial[square] += gains[band] * k * (square == 0 ? k : std::sin(k * distance) / distance);
    }
    const double window = std::max(1 - std::pow(distance / (kReach + 2), 4), 0.0);
    radial[square] *= window / (2 * kPi * bands * std::sqrt(power));
  }
  for_each_voxel(Box::of_size({1, 1, 1}).grow({kReach, kReach, kReach}), [&](const Int3& at) {
    *taps++ = static_cast<float>(radial[at[0] * at[0] + at[1] * at[1] + at[2] * at[2]]);
  });
}

void add_wedge(double degrees, float* taps) {
  constexpr int64_t kReach = kernels::kWedgeReach;
  std::array<float, kAmplitudeTaps / kernels::kWedgeWidth> wedge{};
  write_wedge_taps(degrees, wedge.data());
  const std::vector<float> before(taps, taps + kAmplitudeTaps);
  const Box all = Box::of_size({1, 1, 1}).grow({kReach, kReach, kReach});
  const Box plane = all.planes(0, 1);
  for_each_voxel(all, [&](const Int3& at) {
    *taps = 0;
    for_each_voxel(plane.intersect(plane.shift({0, at[1], at[2]})), [&](const Int3& step) {
      *taps +=
          wedge[offset_in(plane, step)] * before[offset_in(all, {at[0], at[1] - step[1], at[2] - step[2]})];
    });
    ++taps;
  });
}

}  // namespace shardseg::data
