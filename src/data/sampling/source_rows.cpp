#include "data/sampling/source_rows.h"

#include <cstring>

#include "core/fail.h"
#include "core/voxels.h"

namespace shardseg::data {
namespace {

/// Interpolation reads up to one voxel away. The excess covers the device's rounding.
constexpr double kReadDistance = 1.05;

/// The source's voxels s, counted from the patch's corner, with |normal[a] . (s - middle)| <= half[a].
struct Footprint {
  Footprint(const StagedSample& sample, const Double3& bend) {
    const kernels::SamplePlan& plan = sample.plan();
    const Box box =
        sample.layout.owned.grow(per_axis([&](int a) { return plan.filter_reach[a] + plan.wedge_reach[a]; }));
    for (int a = 0; a < 3; ++a) {
      // The matrix's columns are orthogonal, so each gives a row of the inverse.
      const Double3 column{plan.matrix[0][a], plan.matrix[1][a], plan.matrix[2][a]};
      const double length = std::hypot(column[0], column[1], column[2]);
      const double spread = (std::abs(column[0]) + std::abs(column[1]) + std::abs(column[2])) / length;
      const bool on_voxels = length == 1 && spread == 1 && std::abs(column[a]) == 1 && bend[a] == 0;
      half[a] = length * (static_cast<double>(box.size()[a] - 1) / 2 + bend[a]) +
                (on_voxels ? 0.25 : kReadDistance * spread);
      middle[a] += plan.centre[a];
      for (int k = 0; k < 3; ++k) {
        normal[a][k] = column[k] / length;
        middle[k] += column[k] * (static_cast<double>(box.low[a] + box.high[a] - 1) / 2 - plan.centre[a]);
      }
    }
  }

  Box bounds() const {
    Box box;
    for (int k = 0; k < 3; ++k) {
      double reach = 0;
      for (int a = 0; a < 3; ++a) reach += std::abs(normal[a][k]) * half[a];
      box.low[k] = static_cast<int64_t>(std::ceil(middle[k] - reach));
      box.high[k] = static_cast<int64_t>(std::floor(middle[k] + reach)) + 1;
    }
    return box;
  }

  /// What it has of a row of `within`.
  kernels::SourceRow row(int64_t d, int64_t h, const Box& within) const {
    auto first = static_cast<double>(within.low[2]);
    auto last = static_cast<double>(within.high[2] - 1);
    for (int a = 0; a < 3; ++a) {
      const double across = normal[a][0] * (static_cast<double>(d) - middle[0]) +
                            normal[a][1] * (static_cast<double>(h) - middle[1]);
      if (normal[a][2] == 0) {
        if (std::abs(across) > half[a]) return {};
        continue;
      }
      const double crossing = middle[2] - across / normal[a][2];
      first = std::max(first, std::ceil(crossing - half[a] / std::abs(normal[a][2])));
      last = std::min(last, std::floor(crossing + half[a] / std::abs(normal[a][2])));
    }
    if (first > last) return {};
    return {static_cast<int32_t>(first), static_cast<int32_t>(last - first) + 1, 0};
  }

  std::array<Double3, 3> normal{};
  Double3 middle{};
  Double3 half{};
};

/// Returns the number of voxels.
int64_t write_rows(const Footprint& footprint, const Box& bounds, const StagedSample& sample) {
  const kernels::StagingLayout& layout = sample.layout;
  for (int a = 0; a < 2; ++a) {
    sample.plan().first_row[a] = static_cast<int32_t>(bounds.low[a]);
    sample.plan().rows[a] = static_cast<int32_t>(bounds.size()[a]);
  }
  const auto require_room = [](int64_t needed, int64_t room) {
    if (needed > room)
      fail("A sample needs {} places in a buffer of {}. Please report this bug.", needed, room);
  };
  require_room(bounds.size()[0] * bounds.size()[1], layout.most_rows);
  auto* row = sample.part<kernels::SourceRow>(layout.rows);
  int64_t voxels = 0;
  for_each_row(bounds, [&](int64_t d, int64_t h) {
    *row = footprint.row(d, h, bounds);
    row->offset = voxels;
    voxels += row++->count;
  });
  require_room(voxels, layout.most_voxels);
  return voxels;
}

}  // namespace

void stage_source(const Cache& cache, const CachedCase& source, const Int3& corner, const Double3& bend,
                  const StagedSample& sample, BrickPlanes& planes) {
  const kernels::StagingLayout& layout = sample.layout;
  const Int3 back = per_axis([&](int a) { return -corner[a]; });
  const Footprint footprint(sample, bend);
  const Box bounds = footprint.bounds().intersect(Box::of_size(source.shape).shift(back));
  if (bounds.empty()) return;
  const int64_t voxels = write_rows(footprint, bounds, sample);

  auto* const classes = sample.part<int16_t>(layout.classes);
  // Calls visit(first voxel, count, staged position) for what the rows have of a brick.
  const auto for_each_run = [&](const Box& brick, const auto& visit) {
    const Box box = brick.shift(back).intersect(bounds);
    for_each_row(box, [&](int64_t d, int64_t h) {
      const kernels::SourceRow& row = sample.part<kernels::SourceRow>(
          layout.rows)[(d - bounds.low[0]) * bounds.size()[1] + h - bounds.low[1]];
      const int64_t first = std::max<int64_t>(row.first, box.low[2]);
      const int64_t count = std::min<int64_t>(row.first + row.count, box.high[2]) - first;
      if (count > 0)
        visit(Int3{d + corner[0], h + corner[1], first + corner[2]}, count, row.offset + first - row.first);
    });
  };
  for_each_voxel(bounds.shift(corner).coarsen(source.brick), [&](const Int3& at) {
    int64_t first_plane = INT64_MAX;
    int64_t end_plane = 0;
    for_each_run(source.brick_box(at), [&](const Int3& voxel, int64_t /*count*/, int64_t /*position*/) {
      first_plane = std::min(first_plane, voxel[0]);
      end_plane = voxel[0] + 1;
    });
    if (end_plane == 0) return;
    planes.reset(source, at, first_plane, end_plane);
    cache.read(planes);
    for_each_run(planes.box(), [&](const Int3& voxel, int64_t count, int64_t position) {
      std::copy_n(planes.image(voxel), count * layout.channels,
                  sample.part<float>(layout.image) + position * layout.channels);
      std::memcpy(classes + position, planes.classes(voxel), count * sizeof(int16_t));
    });
  });
  cache.check_classes(source, classes, voxels);
}

}  // namespace shardseg::data
