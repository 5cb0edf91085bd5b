#include "core/text.h"
#include "io/arrays/chunked_writer.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/zarr/array.h"
#include "io/zarr/written_metadata.h"

namespace shardseg::io {
namespace {

/// The input's own, as far as that can hold the volume.
zarr::Form store_for(const fs::path& path, const VolumeInfo& info) {
  const NativeFields native(zarr::kNativeTag, info);
  const bool bare = native.get("kind") == "array" && native.stands_for(info.geometry) &&
                    lowercase(volume_ending(path)) != ".ome.zarr";
  return {native.get("version") == "3" ? 3 : 2, !bare, form_for(info, native)};
}

class ZarrWriter final : public ChunkedWriter {
 public:
  ZarrWriter(const fs::path& path, const VolumeInfo& info, const zarr::Form& store)
      : ChunkedWriter(path, info, store.array), pending_(path, is_zarr(path)), store_(store) {
    array_.folder = pending_.path() / store.array_folder();
    array_.key_prefix = store.version == 3 ? "c" : "";
    array_.key_separator = "/";
  }

 private:
  void put_chunk(int64_t channel, const Int3& index, const Box& part) override {
    put_file(array_.file_of(form_.per_axis(channel, index)),
             zarr::pack_chunk(gather(part, chunk_), sample_bytes(info_.type)));
  }

  void finish() override {
    for (const auto& [name, content] : zarr::metadata_files(store_, info_, chunk_))
      put_file(pending_.path() / name, content);
    pending_.commit();
  }

  PendingFolder pending_;
  zarr::Form store_;
  zarr::Array array_;
};

}  // namespace

std::unique_ptr<VolumeWriter> create_zarr(const fs::path& path, VolumeInfo info) {
  return std::make_unique<ZarrWriter>(path, info, store_for(path, info));
}

}  // namespace shardseg::io
