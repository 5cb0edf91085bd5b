#include "io/folders.h"
#include "io/formats.h"
#include "io/zarr/chunks.h"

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
      : ChunkedReader(
            path, info_of(image),
            {image.facts.axes, image.array.chunk, image.array.encoding, zarr::unpacking_bytes(image.array),
             image.array.fill, image.array.order, image.array.whole_fill}),
        chunks_(image.array),
        coarser_(image.coarser) {}

  std::vector<fs::path> files() const override {
    std::vector<fs::path> all = files_below(storage());
    for (const fs::path& level : coarser_) {
      if (is_zarr(level)) std::ranges::move(files_below(level), std::back_inserter(all));
    }
    for (const char* name : {".zattrs", "zarr.json"}) {
      if (path_ != storage() && fs::exists(path_ / name)) all.push_back(path_ / name);
    }
    std::sort(all.begin(), all.end());
    return all;
  }
  fs::path storage() const override { return chunks_.array().folder; }

 private:
  Block load(const Index& index) override { return chunks_.read(index); }
  std::vector<bool> have(const std::vector<Index>& indices) override { return chunks_.have(indices); }

  zarr::Chunks chunks_;
  std::vector<fs::path> coarser_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_zarr(const fs::path& path) {
  return std::make_unique<ZarrReader>(path, zarr::read_metadata(path));
}

}  // namespace shardseg::io
