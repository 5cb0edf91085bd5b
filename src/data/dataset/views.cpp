#include "data/dataset/views.h"

#include "core/fail.h"
#include "core/voxels.h"
#include "data/sparse/stored.h"
#include "io/geometry.h"

namespace shardseg::data {
namespace {

/// In voxels. Headers hold floats or short decimals.
constexpr double kStepTolerance = 5e-3;
constexpr double kOriginTolerance = 0.1;

class Placed : public View {
 public:
  Placed(std::unique_ptr<io::VolumeReader> source, const io::VolumeInfo& grid, const Placement& placement)
      : View(std::move(source)), placement_(placement) {
    info_.shape = grid.shape;
    info_.geometry = grid.geometry;
  }

  Int3 block_size() const override {
    return per_axis([&](int a) { return source_->block_size()[placement_.axes[a]]; });
  }

  std::optional<float> fill() const override {
    const bool inside =
        Box::of_size(source_->info().shape).contains(placement_.of(Box::of_size(info_.shape)));
    return inside ? source_->fill() : std::nullopt;
  }
  std::vector<bool> stores(const std::vector<Box>& boxes) override {
    if (!fill()) return View::stores(boxes);
    std::vector<Box> there;
    for (const Box& box : boxes) there.push_back(placement_.of(box));
    return source_->stores(there);
  }

  void read(const Box& box, int64_t channel, float* values) override { read_as(box, channel, values); }
  void read_ids(const Box& box, int64_t channel, int64_t* ids) override { read_as(box, channel, ids); }

 private:
  template <class T>
  void read_as(const Box& box, int64_t channel, T* values) {
    const auto read_source = [&](const Box& part, T* to) {
      if constexpr (std::is_same_v<T, float>) {
        source_->read(part, channel, to);
      } else {
        source_->read_ids(part, channel, to);
      }
    };
    const Box wanted = placement_.of(box);
    const Box held = wanted.intersect(Box::of_size(source_->info().shape));
    if (held == wanted && placement_ == Placement{.first = placement_.first})
      return read_source(held, values);
    std::vector<T> stored(held.voxels());
    if (!held.empty()) read_source(held, stored.data());
    for_each_voxel(box, [&](const Int3& voxel) {
      Int3 at;
      bool inside = true;
      for (int a = 0; a < 3; ++a) {
        const int64_t axis = placement_.axes[a];
        at[axis] = placement_.first[a] + placement_.step[a] * voxel[a];
        inside = inside && at[axis] >= held.low[axis] && at[axis] < held.high[axis];
      }
      *values++ = inside ? stored[offset_in(held, at)] : 0;
    });
  }

  Placement placement_;
};

/// A vector in space as steps along D, H and W, which need not be orthogonal.
Double3 in_steps(const io::Steps& steps, const Double3& vector) {
  Double3 counts;
  for (int a = 0; a < 3; ++a) {
    const Double3 normal = io::cross(steps[(a + 1) % 3], steps[(a + 2) % 3]);
    counts[a] = io::dot(vector, normal) / io::dot(steps[a], normal);
  }
  return counts;
}

bool is_near_whole(const Double3& counts, double tolerance) {
  return std::all_of(counts.begin(), counts.end(), [&](double count) {
    return std::abs(count - std::round(count)) <= tolerance && std::abs(count) < 0x1p30;
  });
}

}  // namespace

Box Placement::of(const Box& box) const {
  Box there;
  for (int a = 0; a < 3; ++a) {
    there.low[axes[a]] = first[a] + (step[a] > 0 ? box.low[a] : 1 - box.high[a]);
    there.high[axes[a]] = there.low[axes[a]] + box.size()[a];
  }
  return there;
}

std::optional<Placement> place(const io::VolumeInfo& grid, const io::VolumeInfo& source) {
  const io::Geometry& mine = grid.geometry;
  if (!mine.direction || !source.geometry.direction) return {};
  const io::Geometry theirs =
      mine.unit == io::LengthUnit::unknown ? source.geometry : io::in_unit(source.geometry, mine.unit);
  const io::Steps steps = io::steps_of(theirs);
  const Double3 start = in_steps(steps, {mine.origin[0] - theirs.origin[0], mine.origin[1] - theirs.origin[1],
                                         mine.origin[2] - theirs.origin[2]});
  if (!is_near_whole(start, kOriginTolerance)) return {};
  Placement placement;
  for (int a = 0; a < 3; ++a) {
    const Double3 counts = in_steps(steps, io::steps_of(mine)[a]);
    // Over a long axis, a small difference in the steps adds up to a voxel.
    if (!is_near_whole(counts, std::min(kStepTolerance, 0.5 / static_cast<double>(grid.shape[a])))) return {};
    const Int3 whole = per_axis([&](int k) { return static_cast<int64_t>(std::llround(counts[k])); });
    if (std::abs(whole[0]) + std::abs(whole[1]) + std::abs(whole[2]) != 1) return {};
    const int axis = whole[0] != 0 ? 0 : whole[1] != 0 ? 1 : 2;
    placement.axes[a] = axis;
    placement.step[a] = whole[axis];
    placement.first[a] = std::llround(start[axis]);
  }
  if (!std::is_permutation(placement.axes.begin(), placement.axes.end(), Int3{0, 1, 2}.begin())) return {};
  return placement;
}

std::optional<Box> box_within(const io::VolumeInfo& small, const io::VolumeInfo& large) {
  if (2 * product(small.shape) > product(large.shape) || !small.segments.empty() || small.extent_offset)
    return {};
  std::array both{small, large};
  if (small.geometry.direction.has_value() != large.geometry.direction.has_value()) return {};
  for (io::VolumeInfo& info : both)
    info.geometry.direction = info.geometry.direction.value_or(io::kPlainDirection);
  const std::optional<Placement> placement = place(both[0], both[1]);
  if (!placement || *placement != Placement{.first = placement->first}) return {};
  const Box box = placement->of(Box::of_size(small.shape));
  // At the image's own origin, it is more likely a volume of another resolution under a copied header.
  const bool is_meant = box.low != Int3{} || is_huge(large.shape);
  return is_meant && Box::of_size(large.shape).contains(box) ? std::optional(box) : std::nullopt;
}

io::VolumeInfo info_of_part(io::VolumeInfo whole, const Box& part) {
  whole.shape = part.size();
  const io::Steps steps = io::steps_of(whole.geometry);
  for (int a = 0; whole.geometry.spacing && a < 3; ++a) {
    for (int k = 0; k < 3; ++k) whole.geometry.origin[k] += steps[a][k] * static_cast<double>(part.low[a]);
  }
  return whole;
}

std::unique_ptr<io::VolumeReader> placed(std::unique_ptr<io::VolumeReader> source, const io::VolumeInfo& grid,
                                         const Placement& placement) {
  return std::make_unique<Placed>(std::move(source), grid, placement);
}

std::unique_ptr<io::VolumeReader> part_of(std::unique_ptr<io::VolumeReader> source,
                                          const std::optional<Box>& part, const std::filesystem::path& path) {
  if (!part) return source;
  const io::VolumeInfo& grid = source->info();
  if (part->empty() || !Box::of_size(grid.shape).contains(*part)) {
    refuse("{} has the shape {}, which lacks the voxels {}. Give the volume that the run was trained on.",
           path.string(), to_string(grid.shape), to_string(*part));
  }
  const io::VolumeInfo own = info_of_part(grid, *part);
  return placed(std::move(source), own, {.first = part->low});
}

}  // namespace shardseg::data
