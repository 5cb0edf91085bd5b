#include "data/sampling/source_rows.h"

#include <cstring>

#include "core/fail.h"
#include "core/voxels.h"

namespace shardseg::data {
namespace {

using kernels::SourceRow;

/// Interpolation reads up to one voxel away. The excess covers the device's rounding.
constexpr double kReadDistance = 1.05;

/// The source's voxels s, counted from the patch's corner, with |normal[a] . (s - middle)| <= half[a].
struct Footprint {
  Footprint(const StagedSample& sample, const Double3& bend) {
    const kernels::SamplePlan& plan = sample.plan();
    const Box box = sample.layout.owned.grow(per_axis([&](int a) {
      return std::max<int64_t>(plan.filter_reach[a] + plan.wedge_reach[a], sample.layout.id_reach[a]);
    }));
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

void require_room(int64_t needed, int64_t room) {
  if (needed > room)
    fail("A sample needs {} places in a buffer of {}. Please report this bug.", needed, room);
}

/// A sample is some 100,000 runs of a brick's width, for which calling memcpy costs more than the copy.
inline void copy_run(std::byte* to, const std::byte* from, int64_t bytes) {
  constexpr int64_t kChunk = 16;
  if (bytes < kChunk) {
    std::copy_n(from, bytes, to);
    return;
  }
  for (int64_t done = 0; done < bytes - kChunk; done += kChunk) std::memcpy(to + done, from + done, kChunk);
  std::memcpy(to + bytes - kChunk, from + bytes - kChunk, kChunk);
}

/// The image, the classes or the ids of one plane, in bricks that lie side by side.
struct BrickStrip {
  std::span<const std::byte* const> bricks;  // Where each has the first row.
  int64_t first_column;
  int64_t brick_width;
  int64_t voxel_bytes;

  /// Writes in the order of memory, and asks for the lines ahead: waiting for them would take most of the
  /// time.
  void copy(std::span<const SourceRow> rows, std::byte* staged) const {
    constexpr int64_t kAhead = 1024;
    constexpr int64_t kLine = 64;
    const int64_t row_bytes = brick_width * voxel_bytes;
    for (int64_t down = 0; const SourceRow row : rows) {
      std::byte* to = staged + row.offset * voxel_bytes;
      const std::byte* const* brick = bricks.data();
      int64_t skip = (row.first - first_column) * voxel_bytes;
      for (; row.count > 0 && skip >= row_bytes; skip -= row_bytes) ++brick;
      for (int64_t rest = row.count * voxel_bytes; rest > 0; skip = 0) {
        const int64_t bytes = std::min(rest, row_bytes - skip);
        __builtin_prefetch(to + kAhead, 1);
        __builtin_prefetch(to + kAhead + kLine, 1);
        copy_run(to, *brick++ + down + skip, bytes);
        to += bytes;
        rest -= bytes;
      }
      down += row_bytes;
    }
  }
};

/// One sample's source in the staging buffer. Its boxes count from the patch's corner.
class StagedSource {
 public:
  /// Writes the table of rows, and takes room for their voxels.
  StagedSource(const CachedCase& source, const Footprint& footprint, const Box& bounds,
               const StagedSample& sample, StagedBatch& batch)
      : source_(source), bounds_(bounds) {
    kernels::SamplePlan& plan = sample.plan();
    for (int a = 0; a < 2; ++a) {
      plan.first_row[a] = static_cast<int32_t>(bounds.low[a]);
      plan.rows[a] = static_cast<int32_t>(bounds.size()[a]);
    }
    const int64_t row_count = bounds.size()[0] * bounds.size()[1];
    require_room(row_count, sample.layout.most_rows);
    plan.rows_at = batch.append(row_count * int64_t{sizeof(SourceRow)});
    SourceRow* row = rows_ = reinterpret_cast<SourceRow*>(batch.data + plan.rows_at);
    for_each_row(bounds, [&](int64_t d, int64_t h) {
      *row = footprint.row(d, h, bounds);
      row->offset = voxels;
      voxels += row++->count;
    });
    require_room(voxels, sample.layout.most_voxels);
    plan.value_bytes = static_cast<uint8_t>(source.value_bytes);
    plan.class_bytes = static_cast<uint8_t>(source.class_bytes);
    plan.image_at = batch.append(voxels * source.voxel_image_bytes());
    plan.classes_at = batch.append(voxels * source.class_bytes);
    plan.id_bytes = static_cast<uint8_t>(source.id_bytes);
    plan.ids_at = batch.append(voxels * source.id_bytes);
    ids = batch.data + plan.ids_at;
    std::ranges::copy(source.codings, sample.part<kernels::Coding>(sample.layout.codings));
    image = batch.data + plan.image_at;
    classes = batch.data + plan.classes_at;
  }

  /// The columns of `strip` from the first to the last that its rows have.
  Box needed_of(Box strip) const {
    strip = strip.intersect(bounds_);
    std::swap(strip.low[2], strip.high[2]);
    for (int64_t d = strip.low[0]; d < strip.high[0]; ++d) {
      for (const SourceRow& row : rows_of(strip, d)) {
        if (row.count == 0) continue;
        strip.low[2] = std::min<int64_t>(strip.low[2], row.first);
        strip.high[2] = std::max<int64_t>(strip.high[2], row.first + row.count);
      }
    }
    return strip;
  }

  /// `bricks` hold `strip`, once that is shifted by `corner`.
  void copy(const Box& strip, std::span<BrickPlanes> bricks, const Int3& corner) const {
    std::vector<const std::byte*> starts(bricks.size());
    const auto copy_part = [&](auto part, int64_t voxel_bytes, std::byte* staged) {
      const BrickStrip plane{starts, bricks[0].box().low[2] - corner[2], source_.brick[2], voxel_bytes};
      for (int64_t d = strip.low[0]; d < strip.high[0]; ++d) {
        std::ranges::transform(bricks, starts.begin(), [&](BrickPlanes& brick) {
          return (brick.*part)({d + corner[0], strip.low[1] + corner[1], brick.box().low[2]});
        });
        plane.copy(rows_of(strip, d), staged);
      }
    };
    copy_part(&BrickPlanes::image, source_.voxel_image_bytes(), image);
    copy_part(&BrickPlanes::classes, source_.class_bytes, classes);
    if (source_.id_bytes > 0) copy_part(&BrickPlanes::ids, source_.id_bytes, ids);
  }

  std::byte* image = nullptr;
  std::byte* classes = nullptr;
  std::byte* ids = nullptr;
  int64_t voxels = 0;

 private:
  std::span<const SourceRow> rows_of(const Box& strip, int64_t d) const {
    return {rows_ + (d - bounds_.low[0]) * bounds_.size()[1] + strip.low[1] - bounds_.low[1],
            static_cast<size_t>(strip.size()[1])};
  }

  const CachedCase& source_;
  Box bounds_;
  SourceRow* rows_ = nullptr;
};

}  // namespace

int64_t stage_source(const Cache& cache, const CachedCase& source, const Int3& corner, const Double3& bend,
                     const StagedSample& sample, StagedBatch& batch) {
  const Int3 back = per_axis([&](int a) { return -corner[a]; });
  const Footprint footprint(sample, bend);
  const Box bounds = footprint.bounds().intersect(Box::of_size(source.shape).shift(back));
  if (bounds.empty()) return 0;
  const StagedSource staged(source, footprint, bounds, sample, batch);
  thread_local std::vector<BrickPlanes> scratch;
  const Box all = bounds.shift(corner).coarsen(source.brick);
  for_each_row(all, [&](int64_t d, int64_t h) {
    const Box row_of_bricks{{d, h, all.low[2]}, {d + 1, h + 1, all.high[2]}};
    const Box strip = staged.needed_of(row_of_bricks.refine(source.brick).shift(back));
    if (strip.empty()) return;
    const Box there = strip.shift(corner);
    const Box touched = there.coarsen(source.brick);
    scratch.resize(std::max<size_t>(scratch.size(), touched.size()[2]));
    const std::span bricks = std::span(scratch).first(touched.size()[2]);
    for (int64_t w = touched.low[2]; BrickPlanes & brick : bricks) {
      brick.reset(source, {d, h, w++}, there.low[0], there.high[0]);
      cache.read(brick);
    }
    staged.copy(strip, bricks, corner);
  });
  cache.check_classes(source, staged.classes, staged.voxels);
  return staged.voxels;
}

}  // namespace shardseg::data
