#include <fmt/ranges.h>

#include <cstring>

#include "core/fail.h"
#include "core/text.h"
#include "io/bytes/sink.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/row_writer.h"
#include "io/zarr/array.h"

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

class ZarrWriter final : public RowWriter {
 public:
  ZarrWriter(const fs::path& path, const VolumeInfo& info)
      : RowWriter(path, info), pending_(path, is_zarr(path)), chunk_(chunk_for(info)) {
    const std::string native = info.native_header.starts_with(zarr::kNativeTag) ? info.native_header : "";
    const std::string kind = native.substr(std::min(native.size(), zarr::kNativeTag.size()));
    ome_ = kind.find("array") == kind.npos || info.geometry != Geometry{} ||
           lowercase(volume_ending(path)) == ".ome.zarr";
    names_ = info.channels > 1 ? "czyx" : kind.ends_with("-2D") && info.shape[0] == 1 ? "yx" : "zyx";
    array_.folder = ome_ ? pending_.path() / "0" : pending_.path();
    array_.version = kind.starts_with('3') ? 3 : 2;
    array_.key_prefix = array_.version == 3 ? "c" : "";
    array_.key_separator = "/";
    band_rows_ = chunk_[0] == 1 ? chunk_[1] : info.shape[1];
    band_.resize(chunk_[0] * band_rows_ * row_bytes());
  }

 private:
  int64_t row_bytes() const { return info_.shape[2] * sample_bytes(info_.type); }

  /// The entries for the axes that are written.
  template <class T>
  std::vector<T> per_name(T channel, const std::array<T, 3>& space) const {
    const std::vector<T> all{channel, space[0], space[1], space[2]};
    return {all.end() - std::ssize(names_), all.end()};
  }

  void put_rows(std::string_view bytes, int64_t plane, int64_t row) override {
    const int64_t depth = plane % info_.shape[0];
    for (size_t at = 0; at < bytes.size(); at += row_bytes(), ++row) {
      bytes.copy(&band_[(depth % chunk_[0] * band_rows_ + row % band_rows_) * row_bytes()], row_bytes(), at);
      const bool last_plane = (depth + 1) % chunk_[0] == 0 || depth + 1 == info_.shape[0];
      if (!last_plane || ((row + 1) % band_rows_ != 0 && row + 1 != info_.shape[1])) continue;
      const Box band{{depth - depth % chunk_[0], row - row % band_rows_, 0},
                     {depth + 1, row + 1, info_.shape[2]}};
      for_each_block(band, chunk_, [&](const Int3& index, const Box& part) {
        write_chunk(array_.file_of(per_name(plane / info_.shape[0], index)), part);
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

  std::string array_json() const {
    const auto shape = fmt::format("[{}]", fmt::join(per_name(info_.channels, info_.shape), ", "));
    const auto chunks = fmt::format("[{}]", fmt::join(per_name(int64_t{1}, chunk_), ", "));
    if (array_.version == 2) {
      return fmt::format(R"({{"zarr_format": 2, "shape": {}, "chunks": {}, "dtype": "{}", "fill_value": 0,
 "order": "C", "filters": null, "dimension_separator": "/",
 "compressor": {{"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1, "blocksize": 0}}}})",
                         shape, chunks, numpy_type(info_.type));
    }
    return fmt::format(R"({{"zarr_format": 3, "node_type": "array", "shape": {}, "data_type": "{}",
 "fill_value": 0, "dimension_names": ["{}"], "attributes": {{}},
 "chunk_grid": {{"name": "regular", "configuration": {{"chunk_shape": {}}}}},
 "chunk_key_encoding": {{"name": "default", "configuration": {{"separator": "/"}}}},
 "codecs": [{{"name": "bytes", "configuration": {{"endian": "little"}}}}, {{"name": "blosc", "configuration":
  {{"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "typesize": {}, "blocksize": 0}}}}]}})",
                       shape, to_string(info_.type), fmt::join(names_, "\", \""), chunks,
                       sample_bytes(info_.type));
  }

  /// The members of a multiscale that OME-Zarr 0.4 and 0.5 share.
  std::string multiscale_json() const {
    constexpr std::array kUnits{"",           "angstrom",   "nanometer", "micrometer",
                                "millimeter", "centimeter", "meter"};
    const Geometry& geometry = info_.geometry;
    const bool has_unit = geometry.spacing && geometry.unit != LengthUnit::unknown;
    const std::string unit =
        has_unit ? fmt::format(R"(, "unit": "{}")", kUnits[static_cast<size_t>(geometry.unit)]) : "";
    std::vector<std::string> axes;
    for (const char name : names_) {
      axes.push_back(name == 'c' ? R"({"name": "c", "type": "channel"})"
                                 : fmt::format(R"({{"name": "{}", "type": "space"{}}})", name, unit));
    }
    const Double3 origin{geometry.origin[2], geometry.origin[1], geometry.origin[0]};
    return fmt::format(R"("axes": [{}],
 "datasets": [{{"path": "0", "coordinateTransformations":
  [{{"type": "scale", "scale": [{}]}}, {{"type": "translation", "translation": [{}]}}]}}])",
                       join(axes),
                       fmt::join(per_name(1.0, geometry.spacing.value_or(Double3{1, 1, 1})), ", "),
                       fmt::join(per_name(0.0, origin), ", "));
  }

  void finish() override {
    const fs::path& root = pending_.path();
    put(array_.folder / (array_.version == 2 ? ".zarray" : "zarr.json"), array_json());
    if (ome_ && array_.version == 2) {
      put(root / ".zgroup", R"({"zarr_format": 2})");
      put(root / ".zattrs", R"({"multiscales": [{"version": "0.4", )" + multiscale_json() + "}]}");
    } else if (ome_) {
      put(root / "zarr.json", R"({"zarr_format": 3, "node_type": "group",
 "attributes": {"ome": {"version": "0.5", "multiscales": [{)" +
                                  multiscale_json() + "}]}}}");
    }
    pending_.commit();
  }

  PendingFolder pending_;
  Int3 chunk_;
  bool ome_ = true;
  std::string names_;
  zarr::Array array_;
  int64_t band_rows_ = 0;
  std::string band_;  // The rows of one layer of chunks.
};

}  // namespace

std::unique_ptr<VolumeWriter> create_zarr(const fs::path& path, VolumeInfo info) {
  return std::make_unique<ZarrWriter>(path, info);
}

}  // namespace shardseg::io
