#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace shardseg::io {

enum class Codec : uint8_t { blosc, zstd, deflate, bzip2, crc32c };

/// The most that a codec can make of `bytes`.
constexpr int64_t packed_bound(int64_t bytes) { return bytes + bytes / 8 + 4096; }
/// Returns the size, or -1 if the input is corrupt or unpacks to more than there is room for.
int64_t unpack(Codec codec, std::span<char> packed, std::span<char> room);
/// As one gzip stream.
std::string pack_gzip(std::string_view bytes);

}  // namespace shardseg::io
