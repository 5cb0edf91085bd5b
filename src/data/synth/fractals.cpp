#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "data/synth/attractor.h"

namespace shardseg::data::synth {
namespace {

using System = std::vector<Affine>;
using Thumbnail = std::vector<uint16_t>;

constexpr int kCopiesPerClass = 2;
constexpr int64_t kSmallestCell = 4;
constexpr int64_t kThumbnailSize = 16;
constexpr int kCandidates = 12;

System random_system(Random random) {
  const int64_t count = 3 + random.below(0, 4);
  // Equal ratios r give the similarity dimension D by count * r^D = 1. Below 3, drawing stays cheap.
  const double ratio = std::pow(static_cast<double>(count), -1 / random.uniform(1, 2.2F, 2.7F));
  System system;
  for (int64_t m = 0; m < count; ++m) {
    const Random own = random.fork(m);
    const Affine squash =
        Affine::scaling({ratio, ratio * own.uniform(0, 0.7F, 1), ratio * own.uniform(1, 0.5F, 1)});
    Affine& map = system.emplace_back(Affine::rotation(own.fork("after"), kHalfTurn) * squash *
                                      Affine::rotation(own.fork("before"), kHalfTurn));
    for (int a = 0; a < 3; ++a) map.shift[a] = own.uniform(2 + a, -1, 1);
  }
  return system;
}

Thumbnail thumbnail(const System& system) {
  const Attractor attractor(system);
  const Box box = Box::of_size({kThumbnailSize, kThumbnailSize, kThumbnailSize});
  Canvas canvas{box, Thumbnail(box.voxels()), 1};
  attractor.draw(canvas, Affine::scaling({kThumbnailSize, kThumbnailSize, kThumbnailSize}) * attractor.fit());
  return canvas.owners;
}

double overlap(const Thumbnail& a, const Thumbnail& b) {
  return 2 * std::inner_product(a.begin(), a.end(), b.begin(), 0.0) /
         (std::accumulate(a.begin(), a.end(), 0.0) + std::accumulate(b.begin(), b.end(), 0.0));
}

/// Dust and solid lumps have no shape to learn. Of the rest, each class takes the least like earlier ones.
std::vector<System> choose_systems(int classes, Random random) {
  std::vector<System> chosen(classes);
  std::vector<Thumbnail> seen;
  int64_t attempt = 0;
  for (System& best : chosen) {
    double least_likeness = 2;
    for (int candidates = 0; candidates < kCandidates;) {
      const System system = random_system(random.fork(attempt++));
      const Thumbnail voxels = thumbnail(system);
      const double filled =
          std::accumulate(voxels.begin(), voxels.end(), 0.0) / static_cast<double>(voxels.size());
      if (filled < 0.12 || filled > 0.3) continue;
      ++candidates;
      double likeness = 0;
      for (const Thumbnail& other : seen) likeness = std::max(likeness, overlap(voxels, other));
      if (likeness < least_likeness) best = system;
      least_likeness = std::min(least_likeness, likeness);
    }
    seen.push_back(thumbnail(best));
  }
  return chosen;
}

/// Nothing here depends on the class but `system`: brightness, size and place give no hint of it.
Figure make_instance(int label, System system, const Int3& cell, double cell_size, Random random) {
  for (size_t m = 0; m < system.size(); ++m) {
    const Random own = random.fork(static_cast<int64_t>(m));
    system[m] = system[m] * Affine::rotation(own.fork("bend"), 0.05F);
    for (int a = 0; a < 3; ++a) system[m].shift[a] += own.uniform(a, -0.04F, 0.04F);
  }
  const Attractor attractor(std::move(system));
  Double3 extent{};
  Double3 corner{};
  for (int a = 0; a < 3; ++a) {
    extent[a] = cell_size * random.uniform(a, 0.8F, 1);
    corner[a] = cell_size * static_cast<double>(cell[a]) + (cell_size - extent[a]) * random.uniform(3 + a);
  }
  const Affine place =
      Affine::scaling(extent, corner) * attractor.fit(Affine::rotation(random.fork("turn"), 0.15F));
  return {label, {random.uniform(6, 140, 210)}, [=](Canvas& canvas) { attractor.draw(canvas, place); }};
}

Scene make_scene(Random random, const std::vector<System>& systems, int64_t size, int64_t grid) {
  Scene scene{.background = 50, .noise = 12};
  std::vector<int64_t> cells(grid * grid * grid);
  std::iota(cells.begin(), cells.end(), 0);
  for (size_t f = 0; f < kCopiesPerClass * systems.size(); ++f) {
    std::swap(cells[f], cells[f + random.below(f, static_cast<int64_t>(cells.size() - f))]);
    const Int3 cell{cells[f] / grid / grid, cells[f] / grid % grid, cells[f] % grid};
    const size_t c = f % systems.size();
    scene.figures.push_back(make_instance(static_cast<int>(c) + 1, systems[c], cell,
                                          static_cast<double>(size) / static_cast<double>(grid),
                                          random.fork(static_cast<int64_t>(f))));
  }
  return scene;
}

}  // namespace

Generator fractals(int64_t size, int classes, Random random) {
  int64_t grid = 2;
  while (grid * grid * grid < int64_t{kCopiesPerClass} * classes) ++grid;
  if (size < grid * kSmallestCell) {
    refuse(
        "{} classes of fractals do not fit in {} voxels a side. Use --size {} or more, or fewer --classes.",
        classes, size, grid * kSmallestCell);
  }
  Generator generator;
  for (int c = 1; c <= classes; ++c) generator.class_names.push_back(fmt::format("fractal {}", c));
  generator.scene = [=, systems = choose_systems(classes, random)](int64_t /*number*/, Random own) {
    return make_scene(own, systems, size, grid);
  };
  return generator;
}

}  // namespace shardseg::data::synth
