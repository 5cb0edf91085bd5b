// The volumes of LLNL's ScaFFold benchmark. docs/scaffold.md has the rules.

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>

#include "core/fail.h"
#include "data/synth/affine.h"
#include "data/synth/scene.h"

namespace shardseg::data::synth {
namespace {

using MapPair = std::array<Affine, 2>;

constexpr int64_t kVoxelsPerPoint = 256;
constexpr int64_t kCloudsPerCase = 3;
constexpr int64_t kCoefficients = 12;
constexpr std::array kFactors{0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6};
constexpr int64_t kVariants = kCoefficients * std::ssize(kFactors);
constexpr double kLeastVariance = 0.15;  // Along each axis, with the cloud's extent as 2.
constexpr double kRunaway = 1e10;
/// More points would not change which systems are taken, but make the search slow.
constexpr int64_t kMostTrialPoints = 1 << 18;
constexpr int kMostRetries = 64;

double& coefficient(Affine& map, int64_t index) {
  return index < 9 ? map.matrix[index / 3][index % 3] : map.shift[index - 9];
}

double volume_factor(const Affine& map) {
  const auto& m = map.matrix;
  double determinant = 0;
  for (int c = 0; c < 3; ++c)
    determinant += m[0][c] * (m[1][(c + 1) % 3] * m[2][(c + 2) % 3] - m[1][(c + 2) % 3] * m[2][(c + 1) % 3]);
  return std::abs(determinant);
}

/// The chaos game: from the origin, each point is the last one's image under a map drawn by chance.
struct Orbit {
  MapPair maps;
  double first_chance = 0;
  Random random;

  /// Stops early if `visit` returns false.
  bool walk(int64_t points, const auto& visit) const {
    Double3 point{};
    for (int64_t n = 0; n < points; ++n) {
      if (!visit(point)) return false;
      point = maps[random.uniform(n) < first_chance ? 0 : 1](point);
    }
    return true;
  }
};

struct CloudShape {
  Double3 low{};
  Double3 high{};
  Double3 variance{};

  double extent(int axis) const { return high[axis] - low[axis]; }
};

/// Nothing for an orbit that runs away.
std::optional<CloudShape> measure(const Orbit& orbit, int64_t points) {
  CloudShape shape;
  Double3 mean{};
  const auto count = static_cast<double>(points);
  const bool bounded = orbit.walk(points, [&](const Double3& point) {
    for (int a = 0; a < 3; ++a) {
      if (std::abs(point[a]) > kRunaway) return false;
      shape.low[a] = std::min(shape.low[a], point[a]);
      shape.high[a] = std::max(shape.high[a], point[a]);
      mean[a] += point[a] / count;
      shape.variance[a] += point[a] * point[a] / count;
    }
    return true;
  });
  for (int a = 0; a < 3; ++a) shape.variance[a] -= mean[a] * mean[a];
  return bounded ? std::optional(shape) : std::nullopt;
}

Orbit find_category(Random random, int64_t points) {
  for (int64_t attempt = 0;; ++attempt) {
    const Random own = random.fork(attempt);
    Orbit orbit{.random = own.fork("walk")};
    for (int64_t i = 0; i < 2 * kCoefficients; ++i)
      coefficient(orbit.maps[i / kCoefficients], i % kCoefficients) = own.uniform(i, -1, 1);
    orbit.first_chance = 1 / (1 + volume_factor(orbit.maps[1]) / volume_factor(orbit.maps[0]));
    const std::optional<CloudShape> shape = measure(orbit, std::min(points, kMostTrialPoints));
    const auto is_spread = [&](int a) {
      return 4 * shape->variance[a] > kLeastVariance * std::pow(shape->extent(a), 2);
    };
    if (shape && is_spread(0) && is_spread(1) && is_spread(2)) return orbit;
  }
}

/// The offsets of the voxels that hold a point, ascending. The cloud is centred, and spans the longest axis.
std::vector<int64_t> rasterize(const Orbit& orbit, const CloudShape& shape, int64_t points, int64_t size) {
  const auto side = static_cast<double>(size);
  const double scale = side / (std::max({shape.extent(0), shape.extent(1), shape.extent(2)}) + 1e-6);
  std::vector<int64_t> offsets;
  offsets.reserve(points);
  orbit.walk(points, [&](const Double3& point) {
    int64_t& offset = offsets.emplace_back();
    for (int a = 0; a < 3; ++a) {
      const double place = side / 2 + scale * (point[a] - (shape.low[a] + shape.high[a]) / 2);
      offset = offset * size + std::clamp(static_cast<int64_t>(place), int64_t{0}, size - 1);
    }
    return true;
  });
  std::ranges::sort(offsets);
  return offsets;
}

/// A variant scales one coefficient of both maps, and by less if the orbit would run away.
std::vector<int64_t> variant_voxels(const Orbit& category, int64_t variant, int64_t size, Random random) {
  const int64_t points = size * size * size / kVoxelsPerPoint;
  for (int retry = 0; retry < kMostRetries; ++retry) {
    Orbit orbit{category.maps, category.first_chance, random.fork(retry)};
    for (Affine& map : orbit.maps)
      coefficient(map, variant % kCoefficients) *=
          1 + std::ldexp(kFactors[variant / kCoefficients] - 1, -retry);
    if (const auto shape = measure(orbit, points)) return rasterize(orbit, *shape, points, size);
  }
  refuse("A fractal of this seed grows without bound at this size. Choose another --seed.");
}

void draw_offsets(const std::vector<int64_t>& offsets, int64_t size, Canvas& canvas) {
  const Box volume = Box::of_size({size, size, size});
  const int64_t last = offset_in(volume, per_axis([&](int a) { return canvas.box.high[a] - 1; }));
  for (auto at = std::ranges::lower_bound(offsets, offset_in(volume, canvas.box.low));
       at != offsets.end() && *at <= last; ++at)
    canvas.mark({*at / size / size, *at / size % size, *at % size});
}

/// Every variant of every class once, in the order that cases take them.
std::vector<int64_t> shuffled_deck(int classes, Random random) {
  std::vector<int64_t> deck(classes * kVariants);
  std::iota(deck.begin(), deck.end(), 0);
  for (int64_t i = 1; i < std::ssize(deck); ++i) std::swap(deck[i], deck[random.below(i, i + 1)]);
  return deck;
}

}  // namespace

Generator coloured_clouds(int64_t size, int classes, Random random) {
  Generator generator{.channel_names = {"red", "green", "blue"}};
  std::vector<Orbit> categories;
  for (int c = 0; c < classes; ++c) {
    generator.class_names.push_back(fmt::format("fractal {}", c + 1));
    categories.push_back(
        find_category(random.fork("category").fork(c), size * size * size / kVoxelsPerPoint));
  }
  generator.scene = [=, deck = shuffled_deck(classes, random.fork("deck"))](int64_t number, Random own) {
    Scene scene;
    for (int64_t i = 0; i < kCloudsPerCase; ++i) {
      const int64_t card = deck[(number * kCloudsPerCase + i) % std::ssize(deck)];
      const int64_t category = card / kVariants;
      const Random colour = random.fork("colour").fork(category);
      const auto offsets = std::make_shared<const std::vector<int64_t>>(
          variant_voxels(categories[category], card % kVariants, size, own.fork(i)));
      scene.figures.push_back({static_cast<int>(category) + 1,
                               {colour.uniform(0), colour.uniform(1), colour.uniform(2)},
                               [=](Canvas& canvas) { draw_offsets(*offsets, size, canvas); }});
    }
    return scene;
  };
  return generator;
}

}  // namespace shardseg::data::synth
