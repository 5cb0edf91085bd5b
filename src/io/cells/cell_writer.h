#pragma once

#include <functional>

#include "core/files.h"
#include "io/cells/cell_grid.h"
#include "io/volume.h"

namespace shardseg::io {

struct CellOptions {
  double blank = 0;               // What most voxels hold, if anything.
  std::vector<Segment> labels;    // For a segmentation: all classes, the background first.
  bool newest_format = false;     // OME-Zarr 0.5 in shards, whatever the input was.
  bool has_pyramid = true;        // Where the format allows one.
  bool may_hold_earlier = false;  // Cells that a killed job has begun.
};

/// Of the values that were written.
struct Tally {
  bool any = false;  // Other than `CellWriter::unwritten`.
  // Only for a format whose header states them.
  int64_t count = 0;
  double min = 0, max = 0, sum = 0, squares = 0;

  void merge(const Tally& other);
};

/// Writes a volume of one channel in place, cell by cell and in any order. Many processes may each have one
/// for the same volume. No reader takes that for a volume before `finish`, which writes the header or the
/// metadata.
class CellWriter {
 public:
  /// Fills the values of a box, W fastest. A float would round the ids of objects.
  using Values = std::function<void(const Box&, double*)>;

  explicit CellWriter(const Int3& shape) : grid(shape) {}
  virtual ~CellWriter() = default;

  /// What a cell holds that nobody writes.
  virtual double unwritten() const { return 0; }
  /// Once, before any process writes.
  virtual void create() {}
  /// `cells` is whole cells, cut to the volume. They last once this returns.
  virtual Tally write(const Box& cells, const Values& values) = 0;

  virtual int levels() const { return 1; }
  /// The cells of a pyramid's `level` that stand for these boxes of the level before.
  virtual std::vector<Box> cells_over(int /*level*/, const std::vector<Box>& /*finer*/) const { return {}; }
  /// The level before must be complete.
  virtual void shrink_into(int /*level*/, const Box& /*cell*/) {}

  /// Once, when all is written.
  virtual void finish(const Tally& all) = 0;

  const CellGrid grid;
};

/// For Zarr, N5, and NIfTI, MRC and NPY without compression. Null for other formats.
std::unique_ptr<CellWriter> open_cell_writer(const fs::path& path, const VolumeInfo& info,
                                             const CellOptions& options);

}  // namespace shardseg::io
