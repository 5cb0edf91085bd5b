#include <cstring>

#include "io/checks.h"
#include "io/tiff/file.h"

namespace shardseg::io::tiff {
namespace {

uint16_t compression_of(const File& file) {
  return file.field<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
}

/// The most that one stored byte can unpack to.
int64_t best_ratio(uint16_t compression) {
  switch (compression) {
    case COMPRESSION_NONE: return 1;
    case COMPRESSION_PACKBITS: return 64;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE: return 1032;
    case COMPRESSION_LZW: return 4096;
    default: return 1 << 16;
  }
}

int64_t blocks_per_sample(const Page& page) {
  return ceil_div(page.format.height, page.block[1]) * ceil_div(page.format.width, page.block[2]);
}

/// The last strip is short, whereas tiles are padded.
int64_t stored_rows(const Page& page, int64_t index) {
  return page.tiled ? page.block[1] : std::min(page.block[1], page.format.height - index * page.block[1]);
}

/// Samples of 1 to 15 bits, the highest bit first, as bytes or 16-bit words.
Block widen_samples(const Page& page, const Block& packed, int64_t rows) {
  const int64_t bytes = sample_bytes(page.format.type);
  const int64_t count = page.block[2] * page.block_samples();
  Block wide(rows * count * bytes);
  for (int64_t row = 0; row < rows; ++row) {
    const char* bits = packed.data.get() + row * page.packed_row_bytes();
    for (int64_t i = 0, at = 0; i < count; ++i) {
      uint32_t value = 0;
      for (int bit = 0; bit < page.format.bits; ++bit, ++at)
        value = value << 1 | (bits[at / 8] >> (7 - at % 8) & 1);
      std::memcpy(wide.data.get() + (row * count + i) * bytes, &value, bytes);
    }
  }
  return wide;
}

}  // namespace

Page current_page(const File& file) {
  Page page;
  PageFormat& format = page.format;
  format.height = file.field<uint32_t>(TIFFTAG_IMAGELENGTH, 0);
  format.width = file.field<uint32_t>(TIFFTAG_IMAGEWIDTH, 0);
  format.samples = file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  format.bits = file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  check_size(file.name(), {{1, format.height, format.width}, format.samples});

  const auto code = file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const char kind = code <= SAMPLEFORMAT_VOID ? "uuifu"[code] : 'c';
  const bool whole_bytes = format.bits % 8 == 0;
  const auto type = sample_type(kind, ceil_div(format.bits, 8));
  if (!type || (!whole_bytes && (kind != 'u' || format.bits > 16))) {
    refuse_unsupported(file.name(), fmt::format("samples of {} bits in TIFF's format {}", format.bits, code));
  }
  format.type = *type;

  const uint16_t compression = compression_of(file);
  if (TIFFIsCODECConfigured(compression) == 0) {
    refuse_unsupported(file.name(), fmt::format("TIFF's compression number {}", compression));
  }
  if (file.field<uint32_t>(TIFFTAG_IMAGEDEPTH, 1) != 1) refuse_unsupported(file.name(), "pages with a depth");
  if (file.field<uint16_t>(TIFFTAG_PHOTOMETRIC, 0) == PHOTOMETRIC_YCBCR) {
    if (compression != COMPRESSION_JPEG) refuse_unsupported(file.name(), "YCbCr colours");
    TIFFSetField(file.handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }

  page.planar = file.field<uint16_t>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
  page.tiled = TIFFIsTiled(file.handle()) != 0;
  page.block = {1, std::min<int64_t>(file.field<uint32_t>(TIFFTAG_ROWSPERSTRIP, UINT32_MAX), format.height),
                format.width};
  if (page.tiled)
    page.block = {1, file.field<uint32_t>(TIFFTAG_TILELENGTH, 0), file.field<uint32_t>(TIFFTAG_TILEWIDTH, 0)};
  check_block(file.name(), capped_product(capped_product(page.block[1], page.block[2]),
                                          page.block_samples() * sample_bytes(format.type)));
  return page;
}

void check_blocks(const File& file, const Page& page) {
  const int64_t ratio = best_ratio(compression_of(file));
  const auto size = static_cast<uint64_t>(file.size());
  const int64_t blocks = blocks_per_sample(page) * (page.planar ? page.format.samples : 1);
  for (int64_t block = 0; block < blocks; ++block) {
    const uint64_t offset = TIFFGetStrileOffset(file.handle(), block);
    const uint64_t bytes = TIFFGetStrileByteCount(file.handle(), block);
    if (offset > size || bytes > size - offset) {
      refuse("{} is cut short: a page reaches past its {} bytes. Copy or export it again.",
             file.name().string(), size);
    }
    const int64_t needed = stored_rows(page, block % blocks_per_sample(page)) * page.packed_row_bytes();
    if (capped_product(static_cast<int64_t>(bytes), ratio) < needed) {
      refuse_damaged(file.name(), fmt::format("{} bytes of a page should unpack to {}", bytes, needed));
    }
  }
}

Block read_block(const File& file, const Page& page, const Int3& index, int64_t sample) {
  const int64_t rows = stored_rows(page, index[1]);
  const int64_t number = (page.planar ? sample : 0) * blocks_per_sample(page) +
                         index[1] * ceil_div(page.format.width, page.block[2]) + index[2];
  Block block(rows * page.packed_row_bytes());
  const auto read = page.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  file.check(read(file.handle(), number, block.data.get(), block.size) == block.size);
  return page.format.bits % 8 == 0 ? std::move(block) : widen_samples(page, block, rows);
}

}  // namespace shardseg::io::tiff
