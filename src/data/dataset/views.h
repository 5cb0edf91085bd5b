#pragma once

#include "io/volume.h"

// Readers that show another reader's voxels on another grid.
namespace shardseg::data {

/// Passes on what a view does not change.
class View : public io::VolumeReader {
 public:
  explicit View(std::unique_ptr<io::VolumeReader> source)
      : source_(std::move(source)), info_(source_->info()) {}

  const io::VolumeInfo& info() const override { return info_; }
  Int3 block_size() const override { return source_->block_size(); }
  io::BlockMemory block_memory() const override { return source_->block_memory(); }
  std::vector<std::filesystem::path> files() const override { return source_->files(); }

 protected:
  std::unique_ptr<io::VolumeReader> source_;
  io::VolumeInfo info_;
};

/// Where the voxels of one grid lie on another: index i on axis a is first[a] + step[a] * i on axes[a].
struct Placement {
  Int3 axes{0, 1, 2};
  Int3 step{1, 1, 1};
  Int3 first{};

  Box of(const Box& box) const;
  bool operator==(const Placement&) const = default;
};

/// Empty unless both have an orientation, and the voxels of `grid` fall on those of `source`, were it
/// endless.
std::optional<Placement> place(const io::VolumeInfo& grid, const io::VolumeInfo& source);

/// Where a small volume lies in a large one, by its origin. Empty unless it is clearly meant as a box of it,
/// and is not one of Slicer's, which is cropped to its segments and has background around.
std::optional<Box> box_within(const io::VolumeInfo& small, const io::VolumeInfo& large);
/// With the origin moved, if it has a spacing.
io::VolumeInfo info_of_part(io::VolumeInfo whole, const Box& part);

/// `source` on `grid`, and 0 where it has no voxel.
std::unique_ptr<io::VolumeReader> placed(std::unique_ptr<io::VolumeReader> source, const io::VolumeInfo& grid,
                                         const Placement& placement);
/// The box `part` of the volume at `path`, at its place in space, or else all of it. Throws InputError.
std::unique_ptr<io::VolumeReader> part_of(std::unique_ptr<io::VolumeReader> source,
                                          const std::optional<Box>& part, const std::filesystem::path& path);

}  // namespace shardseg::data
