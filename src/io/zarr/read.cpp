#include "io/folders.h"
#include "io/formats.h"
#include "io/zarr/array.h"

namespace shardseg::io {
namespace {

VolumeInfo info_of(const zarr::Image& image) {
  NativeFields native = image.facts.native();
  native.set("version", std::to_string(image.array.version));
  native.set("kind", image.ome ? "ome" : "array");
  native.stand_for(image.facts.geometry);
  return {.type = image.array.encoding.type,
          .geometry = image.facts.geometry,
          .native_header = native.encoded(zarr::kNativeTag),
          .doubts = image.facts.doubts};
}

class ZarrReader final : public ChunkedReader {
 public:
  ZarrReader(const fs::path& path, const zarr::Image& image)
      : ChunkedReader(path, info_of(image),
                      {image.facts.axes, image.array.chunk, image.array.encoding,
                       zarr::unpacking_bytes(image.array), image.array.fill, image.array.order}),
        array_(image.array) {}

  std::vector<fs::path> files() const override {
    std::vector<fs::path> all = files_below(array_.folder);
    for (const char* name : {".zattrs", "zarr.json"}) {
      if (path_ != array_.folder && fs::exists(path_ / name)) all.push_back(path_ / name);
    }
    std::sort(all.begin(), all.end());
    return all;
  }

 private:
  Block load(const Index& index) override { return zarr::read_chunk(array_, index, table_); }

  zarr::Array array_;
  zarr::ShardTable table_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_zarr(const fs::path& path) {
  return std::make_unique<ZarrReader>(path, zarr::read_metadata(path));
}

}  // namespace shardseg::io
