#pragma once

#include "data/preprocess/prepared_case.h"
#include "infer/segment/member.h"
#include "infer/segment/wanted.h"
#include "io/cells/cell_grid.h"
#include "shardseg/predictor.h"

namespace shardseg::infer {

/// Up to this size a case is predicted in one go. A larger one is written, and resumed, cell by cell.
inline bool is_large(const Int3& shape) { return product(shape) > int64_t{1} << 21; }

/// A case whose files are open and measured, and of which it is known what is to be predicted.
struct OpenCase {
  /// Collective. Throws InputError on all ranks.
  OpenCase(const Group& crew, const data::CaseFiles& files, const std::vector<Member>& members,
           const std::optional<Double3>& spacing, const std::optional<Box>& region, const fs::path& mask);

  const io::VolumeInfo& info() const { return images[0]->file_info(); }
  double file_voxels_per_network_voxel() const {
    const data::CaseGrid& grid = images[0]->grid();
    return static_cast<double>(grid.content.voxels()) / static_cast<double>(product(grid.shape));
  }
  CaseGrids grids_of(const Box& part) const;

  std::vector<std::shared_ptr<data::PreparedCase>> images;  // Per model.
  Wanted wanted;
  /// Boxes that are each predicted as if cropping had left just them. No cell of the whole volume touches
  /// two. Usually there is one.
  std::vector<Box> parts;
  std::vector<std::string> warnings;
};

/// Throws InputError unless it lies in a volume of that shape.
Box checked_region(const std::optional<Box>& region, const Int3& shape, const fs::path& image);

}  // namespace shardseg::infer
