#pragma once

#include <memory>

#include "data/cache/cache.h"
#include "data/study/study.h"

namespace shardseg::data {

/// Stands for the voxels that preprocessing gives.
std::string content_digest(const Study& study);
size_t cache_bytes(const Study& study);
/// Opens the cache of a sound data set, after building it with all ranks of `world` if it is not there.
std::shared_ptr<const Cache> open_cache(const Study& study, const DataConfig& config, const Group& world);

}  // namespace shardseg::data
