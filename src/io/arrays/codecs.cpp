#include "io/arrays/codecs.h"

#include <blosc.h>
#include <zlib.h>
#include <zstd.h>

#include "io/bytes/decoder.h"

namespace shardseg::io {

int64_t unpack(Codec codec, std::span<char> packed, std::span<char> room) {
  if (codec == Codec::zstd) {
    const size_t size = ZSTD_decompress(room.data(), room.size(), packed.data(), packed.size());
    return ZSTD_isError(size) != 0 ? -1 : static_cast<int64_t>(size);
  }
  if (codec == Codec::blosc) {
    size_t size = 0;
    if (blosc_cbuffer_validate(packed.data(), packed.size(), &size) != 0) return -1;
    return std::max(blosc_decompress_ctx(packed.data(), room.data(), room.size(), 1), -1);
  }
  std::span<char> rest = room;
  const auto decoder = make_decoder(codec == Codec::bzip2 ? Compression::bzip2 : Compression::gzip);
  return decoder->run(packed, rest) == Decoder::Status::end ? std::ssize(room) - std::ssize(rest) : -1;
}

std::string pack_gzip(std::string_view bytes) {
  constexpr int kGzip = MAX_WBITS + 16;
  std::string packed(packed_bound(std::ssize(bytes)), '\0');
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzip, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace shardseg::io
