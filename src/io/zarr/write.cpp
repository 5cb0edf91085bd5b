#include "io/arrays/chunked_writer.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/zarr/chunks.h"
#include "io/zarr/written_metadata.h"

namespace shardseg::io {
namespace {

class ZarrWriter final : public ChunkedWriter {
 public:
  ZarrWriter(const fs::path& path, const VolumeInfo& info, const zarr::Form& store)
      : ChunkedWriter(path, info, store.array),
        pending_(path, is_zarr(path)),
        store_(store),
        array_(store.array_at(pending_.path(), 0, {info.shape, chunk_}, info.type)) {}

 private:
  void put_chunk(int64_t channel, const Int3& index, const Box& part) override {
    put_file(array_.folder / array_.key_of(form_.per_axis(channel, index)),
             zarr::pack_chunk(gather(part, chunk_), sample_bytes(info_.type)));
  }

  void finish() override {
    for (const auto& [name, content] : zarr::metadata_files(store_, info_, {{info_.shape, chunk_}}, {}))
      put_file(pending_.path() / name, content);
    pending_.commit();
  }

  PendingFolder pending_;
  zarr::Form store_;
  zarr::Array array_;
};

}  // namespace

std::unique_ptr<VolumeWriter> create_zarr(const fs::path& path, VolumeInfo info) {
  return std::make_unique<ZarrWriter>(path, info, zarr::form_of(path, info, false));
}

}  // namespace shardseg::io
