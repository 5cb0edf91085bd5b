#include <cstring>

#include "core/text.h"
#include "io/bytes/sink.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/row_writer.h"
#include "io/zarr/array.h"
#include "io/zarr/written_metadata.h"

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

/// The input's own, as far as that can hold the volume.
zarr::Form form_for(const fs::path& path, const VolumeInfo& info) {
  const std::string& native = info.native_header;
  const std::string kind = native.starts_with(zarr::kNativeTag) ? native.substr(zarr::kNativeTag.size()) : "";
  const bool bare = kind.find("array") != kind.npos && info.geometry == Geometry{} &&
                    lowercase(volume_ending(path)) != ".ome.zarr";
  const bool flat = kind.ends_with("-2D") && info.shape[0] == 1;
  return {kind.starts_with('3') ? 3 : 2, !bare, info.channels > 1 ? "czyx" : flat ? "yx" : "zyx"};
}

class ZarrWriter final : public RowWriter {
 public:
  ZarrWriter(const fs::path& path, const VolumeInfo& info)
      : RowWriter(path, info),
        pending_(path, is_zarr(path)),
        chunk_(chunk_for(info)),
        form_(form_for(path, info)) {
    array_.folder = pending_.path() / form_.array_folder();
    array_.key_prefix = form_.version == 3 ? "c" : "";
    array_.key_separator = "/";
    band_rows_ = chunk_[0] == 1 ? chunk_[1] : info.shape[1];
    band_.resize(chunk_[0] * band_rows_ * row_bytes());
  }

 private:
  int64_t row_bytes() const { return info_.shape[2] * sample_bytes(info_.type); }

  void put_rows(std::string_view bytes, int64_t plane, int64_t row) override {
    const int64_t depth = plane % info_.shape[0];
    for (size_t at = 0; at < bytes.size(); at += row_bytes(), ++row) {
      bytes.copy(&band_[(depth % chunk_[0] * band_rows_ + row % band_rows_) * row_bytes()], row_bytes(), at);
      const bool last_plane = (depth + 1) % chunk_[0] == 0 || depth + 1 == info_.shape[0];
      if (!last_plane || ((row + 1) % band_rows_ != 0 && row + 1 != info_.shape[1])) continue;
      const Box band{{depth - depth % chunk_[0], row - row % band_rows_, 0},
                     {depth + 1, row + 1, info_.shape[2]}};
      for_each_block(band, chunk_, [&](const Int3& index, const Box& part) {
        write_chunk(array_.file_of(form_.per_axis(plane / info_.shape[0], index)), part);
      });
    }
  }

  void write_chunk(const fs::path& path, const Box& part) {
    const int64_t bytes = sample_bytes(info_.type);
    std::string chunk(product(chunk_) * bytes, '\0');
    for (int64_t d = 0; d < part.size()[0]; ++d) {
      for (int64_t h = 0; h < part.size()[1]; ++h) {
        const int64_t from =
            (d * band_rows_ + (part.low[1] + h) % band_rows_) * row_bytes() + part.low[2] * bytes;
        std::memcpy(&chunk[(d * chunk_[1] + h) * chunk_[2] * bytes], &band_[from], part.size()[2] * bytes);
      }
    }
    if (chunk.find_first_not_of('\0') != chunk.npos) put(path, zarr::pack_chunk(chunk, bytes));
  }

  void put(const fs::path& path, std::string_view content) const {
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    if (error) fail_to_write(path_, error.value());
    OutputFile file(path, path_);
    file.write(content);
    file.close();
  }

  void finish() override {
    for (const auto& [name, content] : zarr::metadata_files(form_, info_, chunk_))
      put(pending_.path() / name, content);
    pending_.commit();
  }

  PendingFolder pending_;
  Int3 chunk_;
  zarr::Form form_;
  zarr::Array array_;
  int64_t band_rows_ = 0;
  std::string band_;  // The rows of one layer of chunks.
};

}  // namespace

std::unique_ptr<VolumeWriter> create_zarr(const fs::path& path, VolumeInfo info) {
  return std::make_unique<ZarrWriter>(path, info);
}

}  // namespace shardseg::io
