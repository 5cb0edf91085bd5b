#pragma once

#include <memory>

#include "data/dataset/case_files.h"
#include "data/preprocess/resampler.h"

namespace shardseg::data {

struct ImageStatistics;
struct LabelSet;

std::string not_finite_warning(const std::string& origin, int64_t voxels);

/// One case as the network sees it, computed box by box from its files. One thread uses it at a time.
class PreparedCase {
 public:
  /// Reads the files once, for their statistics. `spacing` replaces the header's: it follows the file's
  /// axes, in the unit of `preprocessing`. Throws InputError, as for the wrong number of channels.
  PreparedCase(const CaseFiles& files, const Preprocessing& preprocessing,
               const std::optional<Double3>& spacing = {});
  /// For a case that has been measured already.
  PreparedCase(const CaseFiles& files, const Preprocessing& preprocessing, const ImageStatistics& statistics);
  ~PreparedCase();

  /// Of the first file, untouched by `spacing`.
  const io::VolumeInfo& file_info() const;
  /// The case's labels, on the file's grid.
  std::unique_ptr<io::VolumeReader> open_labels(const LabelSet& labels) const;
  int64_t channels() const;
  const CaseGrid& grid() const;
  /// What the user should hear: doubts about the files, and how they are unlike the training data.
  const std::vector<std::string>& warnings() const;

  /// Fills `values` as [channel][D][H][W] with a box of the network's grid, and with 0 where the box reaches
  /// outside it. A voxel's value does not depend on the box. Scratch stays below about kScratchBytes.
  void read(const Box& box, float* values);
  static constexpr int64_t kScratchBytes = Resampler::kScratchValues * int64_t{sizeof(float)} + (8 << 20);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardseg::data
