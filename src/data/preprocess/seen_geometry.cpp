#include "data/preprocess/seen_geometry.h"

#include "core/text.h"
#include "data/dataset/sidecar.h"

namespace shardseg::data {

io::Geometry seen_geometry(io::Geometry settled, const CaseFiles& files, const Preprocessing& preprocessing,
                           const std::optional<Double3>& spacing) {
  const Conventions& conventions = preprocessing.conventions;
  const std::string ending = lowercase(io::volume_ending(files.images[0]));
  if (!settled.direction && conventions.bare_nifti != BareNifti::unoriented && ending.starts_with(".nii")) {
    const double anterior = conventions.bare_nifti == BareNifti::las ? 1 : -1;
    settled.direction = {{{0, 0, 1}, {0, anterior, 0}, {-1, 0, 0}}};
  }
  // Such a program reads no format that has an orientation, so the spacing in those still counts.
  const bool drops_spacing = !conventions.header_spacing && !settled.direction;
  if (spacing || drops_spacing) {
    settled.spacing = spacing ? spacing : sidecar_spacing(files.images[0], {}).value_or(Double3{1, 1, 1});
    settled.unit = preprocessing.unit;
  }
  return settled;
}

}  // namespace shardseg::data
