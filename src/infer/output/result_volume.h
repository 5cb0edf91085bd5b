#pragma once

#include "data/labels.h"
#include "infer/objects/objects.h"
#include "infer/segment/segmentation.h"
#include "io/cells/cell_writer.h"

namespace shardseg::infer {

/// What is to be written, in boxes of the volume's own voxels.
struct Content {
  /// Their ids, or with `labels` those of their classes. Both must outlive it.
  static Content of(const Objects& objects, const std::vector<int64_t>* labels = nullptr);
  /// A volume that has been written already.
  static Content of(const fs::path& file);

  io::CellWriter::Values values;
  std::function<bool(const Box&)> holds;  // Anything but blanks.
};

/// One volume that is written of a segmentation: its labels or ids, or one of its kept channels.
struct ResultVolume {
  /// `like` is the image's, or that of the region of it that starts at `origin`.
  static ResultVolume of_labels(const fs::path& name, io::VolumeInfo like, const Int3& origin,
                                const data::LabelSet& labels);
  /// `outside` is the probability where nothing was predicted.
  static ResultVolume of_output(io::VolumeInfo like, const Int3& origin, int64_t output, float outside,
                                int64_t bits);

  /// Throws InputError if the format cannot hold that many.
  static ResultVolume of_ids(const fs::path& name, io::VolumeInfo like, const Int3& origin, int64_t count);

  /// `result` must outlive it.
  Content content_in(const Segmentation& result) const;
  /// All of it, in this process. The file appears bit by bit, so write it out of sight.
  void write(const fs::path& file, const Content& content) const;

  io::VolumeInfo info;
  Int3 origin{};
  io::CellOptions options;
  std::optional<int64_t> output;
  double full = 1;  // What a probability of 1 is stored as.
};

/// Completes a volume, on all ranks of `group`: the blank cells that were not `visited`, if they must be
/// written too, then the pyramid over those that were `filled`. The root must then call `finish`, with the
/// tally that this adds to.
void complete_cells(io::CellWriter& writer, double blank, const std::vector<Box>& visited,
                    std::vector<Box> filled, io::Tally& tally, const Group& group);

}  // namespace shardseg::infer
