#pragma once

#include <functional>
#include <span>

#include "io/bytes/source.h"

namespace shardseg::io {

/// The state of one pass through a compressed stream. It holds no file and no buffer, so it is cheap to keep.
class Decoder {
 public:
  enum class Status : uint8_t { more, end, corrupt };

  virtual ~Decoder() = default;
  /// Drops what it has used from the front of both spans. Empty input means that the file has ended.
  virtual Status run(std::span<char>& input, std::span<char>& output) = 0;
  /// Null where the library cannot copy its state.
  virtual std::unique_ptr<Decoder> clone() = 0;
};

std::unique_ptr<Decoder> make_decoder(Compression compression);

using DecoderFactory = std::function<std::unique_ptr<Decoder>()>;
/// Like `decompress`, for an encoding that is no compression.
std::unique_ptr<ByteSource> decode_stream(std::unique_ptr<ByteSource> file, DecoderFactory factory,
                                          int64_t start);

}  // namespace shardseg::io
