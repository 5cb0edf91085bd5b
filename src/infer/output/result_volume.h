#pragma once

#include "data/labels.h"
#include "infer/segment/segmentation.h"
#include "io/cells/cell_writer.h"

namespace shardseg::infer {

/// One volume that is written of a segmentation: its labels, or the probabilities of one output.
struct ResultVolume {
  /// `like` is the image's, or that of the region of it that starts at `origin`.
  static ResultVolume of_labels(const fs::path& name, io::VolumeInfo like, const Int3& origin,
                                const data::LabelSet& labels);
  /// `outside` is the probability where nothing was predicted.
  static ResultVolume of_output(io::VolumeInfo like, const Int3& origin, int64_t output, float outside,
                                int64_t bits);

  /// Reads boxes of this volume from `result`, which must outlive the function.
  io::CellWriter::Values values_in(const Segmentation& result) const;
  /// All of it, in this process. The file appears bit by bit, so write it out of sight.
  void write(const fs::path& file, const Segmentation& result) const;

  io::VolumeInfo info;
  Int3 origin{};
  io::CellOptions options;
  std::optional<int64_t> output;
  float full = 1;  // What a probability of 1 is stored as.
};

/// Completes a volume, on all ranks of `group`: the blank cells that were not `visited`, if they must be
/// written too, then the pyramid over those that were `filled`. The root must then call `finish`, with the
/// tally that this adds to.
void complete_cells(io::CellWriter& writer, float blank, const std::vector<Box>& visited,
                    std::vector<Box> filled, io::Tally& tally, const Group& group);

}  // namespace shardseg::infer
