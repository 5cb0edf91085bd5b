#include "core/json.h"
#include "core/stop.h"
#include "io/arrays/chunked_writer.h"
#include "io/arrays/codecs.h"
#include "io/cells/chunk_bytes.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/n5/dataset.h"
#include "io/objects.h"

namespace shardseg::io {
namespace {

template <class T>
std::vector<T> reversed(std::vector<T> list) {
  std::reverse(list.begin(), list.end());
  return list;
}

std::string big_endian_bytes(size_t number, int count) {
  std::string bytes;
  while (count-- > 0) bytes += static_cast<char>(number >> (8 * count));
  return bytes;
}

/// The files of a store that is written.
struct N5Store {
  N5Store(fs::path root, const VolumeInfo& info)
      : root(std::move(root)), info(info), form(form_for(info, {n5::kNativeTag, info})) {
    folder =
        NativeFields(n5::kNativeTag, info).get("kind") == "array" ? this->root : this->root / kWrittenArray;
  }

  fs::path block_file(int64_t channel, const Int3& index) const {
    return folder / n5::key_of(form.per_axis(channel, index));
  }

  /// `voxels` are little-endian.
  std::string block(const Int3& size, std::string voxels) const {
    std::string header = big_endian_bytes(form.letters.size(), 4);  // After the mode, which is 0.
    for (const int64_t length : reversed(form.per_axis(int64_t{1}, size)))
      header += big_endian_bytes(length, 4);
    const int64_t bytes = sample_bytes(info.type);
    for (auto word = voxels.begin(); word != voxels.end(); word += bytes) std::reverse(word, word + bytes);
    return header + pack_gzip(voxels);
  }

  void describe(const Int3& chunk) const {
    Json top{{"n5", "2.0.0"}};
    Json dataset{{"dimensions", reversed(form.per_axis(info.channels, info.shape))},
                 {"blockSize", reversed(form.per_axis(int64_t{1}, chunk))},
                 {"dataType", to_string(info.type)},
                 {"compression", {{"type", "gzip"}, {"level", 1}}}};
    dataset.update(spacing_attributes(form, info.geometry, ListOrder::fastest_first));
    if (form.named) dataset["axes"] = reversed(form.names());
    if (folder == root) {
      top.update(dataset);
    } else {
      put_object(folder / n5::kAttributesFile, dump_json(dataset));
    }
    put_object(root / n5::kAttributesFile, dump_json(top));
  }

  fs::path root;
  VolumeInfo info;
  ArrayForm form;
  fs::path folder;
};

class N5Writer final : public ChunkedWriter {
 public:
  N5Writer(const fs::path& path, const VolumeInfo& info)
      : ChunkedWriter(path, info, form_for(info, {n5::kNativeTag, info})),
        pending_(path, is_n5(path)),
        store_(pending_.path(), info) {}

 private:
  void put_chunk(int64_t channel, const Int3& index, const Box& part) override {
    put_file(store_.block_file(channel, index), store_.block(part.size(), gather(part, part.size())));
  }

  void finish() override {
    store_.describe(chunk_);
    pending_.commit();
  }

  PendingFolder pending_;
  N5Store store_;
};

class N5Cells final : public CellWriter {
 public:
  N5Cells(const fs::path& path, const VolumeInfo& info, const CellOptions& options)
      : CellWriter(info.shape), store_(path, info), may_hold_earlier_(options.may_hold_earlier) {}

  void create() override {
    if (!is_url(store_.root)) make_folder(store_.root);
  }

  Tally write(const Box& cells, const Values& fill) override {
    Tally tally;
    for_each_block(cells, grid.file_chunk(), [&](const Int3& index, const Box& part) {
      stop_if_requested();
      std::vector<double> values(part.voxels());
      fill(part, values.data());
      if (std::ranges::count(values, 0.0) < std::ssize(values)) {
        const ChunkBytes layout(store_.form, store_.info.type, part.size());
        put_object(store_.block_file(0, index), store_.block(part.size(), layout.encode(part, values, 0)));
        tally.any = true;
      } else if (may_hold_earlier_) {
        remove_object(store_.block_file(0, index));
      }
    });
    return tally;
  }

  void finish(const Tally& /*all*/) override { store_.describe(grid.file_chunk()); }

 private:
  N5Store store_;
  bool may_hold_earlier_;
};

VolumeInfo in_n5_type(VolumeInfo info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  return info;
}

}  // namespace

std::unique_ptr<VolumeWriter> create_n5(const fs::path& path, VolumeInfo info) {
  return std::make_unique<N5Writer>(path, in_n5_type(std::move(info)));
}

std::unique_ptr<CellWriter> n5_cells(const fs::path& path, VolumeInfo info, const CellOptions& options) {
  return std::make_unique<N5Cells>(path, in_n5_type(std::move(info)), options);
}

}  // namespace shardseg::io
