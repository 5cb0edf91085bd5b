#include "io/arrays/chunked_writer.h"

#include <cstring>

#include "core/voxels.h"
#include "io/blocks.h"
#include "io/bytes/sink.h"

namespace shardseg::io {
namespace {

/// As deep as a bounded buffer allows, since whole planes arrive before the next ones do.
Int3 chunk_for(const VolumeInfo& info) {
  constexpr int64_t kBufferBytes = 32 << 20;
  const int64_t plane = info.shape[1] * info.shape[2] * sample_bytes(info.type);
  const int64_t depth = std::min(std::clamp<int64_t>(kBufferBytes / plane, 1, 64), info.shape[0]);
  const int64_t side = depth >= 32 ? 128 : depth >= 8 ? 256 : 512;
  const int64_t rows = std::max<int64_t>(kBufferBytes / (plane / info.shape[1]), 1);
  return {depth, std::min({side, rows, info.shape[1]}), std::min(side, info.shape[2])};
}

}  // namespace

ChunkedWriter::ChunkedWriter(const fs::path& path, const VolumeInfo& info, ArrayForm form)
    : RowWriter(path, info),
      form_(std::move(form)),
      chunk_(chunk_for(info)),
      sample_bytes_(sample_bytes(info.type)),
      band_rows_(chunk_[0] == 1 ? chunk_[1] : info.shape[1]),
      band_(chunk_[0] * band_rows_ * info.shape[2] * sample_bytes_, '\0') {}

int64_t ChunkedWriter::offset_of(int64_t depth, int64_t row, int64_t column) const {
  return ((depth % chunk_[0] * band_rows_ + row % band_rows_) * info_.shape[2] + column) * sample_bytes_;
}

void ChunkedWriter::put_rows(std::string_view bytes, int64_t plane, int64_t row) {
  const int64_t row_bytes = info_.shape[2] * sample_bytes_;
  const int64_t depth = plane % info_.shape[0];
  for (size_t at = 0; at < bytes.size(); at += row_bytes, ++row) {
    bytes.copy(&band_[offset_of(depth, row, 0)], row_bytes, at);
    const bool last_plane = (depth + 1) % chunk_[0] == 0 || depth + 1 == info_.shape[0];
    if (!last_plane || ((row + 1) % band_rows_ != 0 && row + 1 != info_.shape[1])) continue;
    const Box band{{depth - depth % chunk_[0], row - row % band_rows_, 0},
                   {depth + 1, row + 1, info_.shape[2]}};
    for_each_block(band, chunk_, [&](const Int3& index, const Box& part) {
      if (!is_blank(part)) put_chunk(plane / info_.shape[0], index, part);
    });
  }
}

bool ChunkedWriter::is_blank(const Box& part) const {
  bool blank = true;
  for_each_row(part, [&](int64_t d, int64_t h) {
    const std::string_view row(&band_[offset_of(d, h, part.low[2])], part.size()[2] * sample_bytes_);
    blank = blank && row.find_first_not_of('\0') == row.npos;
  });
  return blank;
}

std::string ChunkedWriter::gather(const Box& part, const Int3& size) const {
  Int3 strides{};
  int64_t bytes = sample_bytes_;
  for (auto letter = form_.letters.rbegin(); letter != form_.letters.rend() && *letter != 'c'; ++letter) {
    strides['z' - *letter] = bytes;
    bytes *= size['z' - *letter];
  }
  std::string chunk(bytes, '\0');
  const int64_t count = part.size()[2];
  const int64_t run = strides[2] == sample_bytes_ ? count : 1;
  for_each_row(part, [&](int64_t d, int64_t h) {
    const char* from = &band_[offset_of(d, h, part.low[2])];
    char* to = &chunk[(d - part.low[0]) * strides[0] + (h - part.low[1]) * strides[1]];
    for (int64_t w = 0; w < count; w += run)
      std::memcpy(to + w * strides[2], from + w * sample_bytes_, run * sample_bytes_);
  });
  return chunk;
}

void ChunkedWriter::put_file(const fs::path& path, std::string_view content) const {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) fail_to_write(path_, error.value());
  OutputFile file(path, path_);
  file.write(content);
  file.close();
}

}  // namespace shardseg::io
