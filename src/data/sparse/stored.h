#pragma once

#include "data/sparse/occupancy.h"
#include "io/volume.h"

// What a Zarr or N5 volume holds, as far as the names of its chunks tell.
namespace shardseg::data {

/// From this size on, a volume is never read just to be measured, and its missing chunks are no data.
inline bool is_huge(const Int3& shape) { return product(shape) >= int64_t{1} << 29; }

/// Its chunks, or groups of them where they are very many or very small.
Int3 granule_of(const io::VolumeReader& volume);
/// The granules of `box` that have a stored chunk.
Occupancy map_stored(io::VolumeReader& volume, const Box& box);
/// `box` without the planes at its faces that hold only the fill value. A very large one stays as it is.
Box tightened(io::VolumeReader& volume, const Occupancy& stored, const Box& box);

}  // namespace shardseg::data
