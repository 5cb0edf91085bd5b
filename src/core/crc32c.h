#pragma once

#include <cstddef>
#include <cstdint>

namespace shardseg {

/// The checksum of Zarr's shards and TensorBoard's records. zlib has only the other polynomial.
uint32_t crc32c(const void* bytes, size_t count);

}  // namespace shardseg
