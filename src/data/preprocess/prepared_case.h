#pragma once

#include <memory>

#include "data/dataset/case_files.h"
#include "data/preprocess/resampler.h"
#include "shardseg/group.h"

namespace shardseg::data {

struct ImageStatistics;
struct LabelSet;
class Occupancy;

std::string not_finite_warning(const std::string& origin, int64_t voxels);

/// One case as the network sees it, computed box by box from its files.
class PreparedCase {
 public:
  /// Collective over `group`, which reads the files once for their statistics, or a sample of huge ones.
  /// `spacing` replaces the header's: it follows the file's axes, in the unit of `preprocessing`. Throws
  /// InputError, as for the wrong number of channels.
  PreparedCase(const CaseFiles& files, const Preprocessing& preprocessing,
               const std::optional<Double3>& spacing = {}, const Group& group = {});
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

  // For a huge case.

  /// Of the places that its sample tried.
  double stored_share() const;
  /// As if cropping had left that part of the file.
  CaseGrid grid_of(const Box& part) const;
  /// Turns to one of those grids.
  void use(const CaseGrid& grid);
  void skip_missing(const Occupancy& stored);

  /// Threads take turns. Fills `values` as [channel][D][H][W] with a box of the network's grid, and with 0
  /// where the box reaches outside it. A voxel's value does not depend on the box. Scratch stays below about
  /// kScratchBytes.
  void read(const Box& box, float* values);
  static constexpr int64_t kScratchBytes = Resampler::kScratchValues * int64_t{sizeof(float)} + (8 << 20);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardseg::data
