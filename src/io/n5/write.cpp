#include "core/json.h"
#include "io/arrays/chunked_writer.h"
#include "io/arrays/codecs.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/n5/dataset.h"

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

class N5Writer final : public ChunkedWriter {
 public:
  N5Writer(const fs::path& path, const VolumeInfo& info, const NativeFields& native)
      : ChunkedWriter(path, info, form_for(info, native)),
        pending_(path, is_n5(path)),
        folder_(native.get("kind") == "array" ? pending_.path() : pending_.path() / kWrittenArray) {}

 private:
  void put_chunk(int64_t channel, const Int3& index, const Box& part) override {
    std::string header = big_endian_bytes(form_.letters.size(), 4);  // After the mode, which is 0.
    for (const int64_t length : reversed(form_.per_axis(int64_t{1}, part.size())))
      header += big_endian_bytes(length, 4);
    std::string voxels = gather(part, part.size());
    const int64_t bytes = sample_bytes(info_.type);
    for (auto word = voxels.begin(); word != voxels.end(); word += bytes) std::reverse(word, word + bytes);
    fs::path path = folder_;
    for (const int64_t number : reversed(form_.per_axis(channel, index))) path /= std::to_string(number);
    put_file(path, header + pack_gzip(voxels));
  }

  void finish() override {
    Json root{{"n5", "2.0.0"}};
    Json dataset{{"dimensions", reversed(form_.per_axis(info_.channels, info_.shape))},
                 {"blockSize", reversed(form_.per_axis(int64_t{1}, chunk_))},
                 {"dataType", to_string(info_.type)},
                 {"compression", {{"type", "gzip"}, {"level", 1}}}};
    dataset.update(spacing_attributes(form_, info_.geometry, ListOrder::fastest_first));
    if (form_.named) dataset["axes"] = reversed(form_.names());
    if (folder_ == pending_.path()) {
      root.update(dataset);
    } else {
      put_file(folder_ / n5::kAttributesFile, dump_json(dataset));
    }
    put_file(pending_.path() / n5::kAttributesFile, dump_json(root));
    pending_.commit();
  }

  PendingFolder pending_;
  fs::path folder_;
};

}  // namespace

std::unique_ptr<VolumeWriter> create_n5(const fs::path& path, VolumeInfo info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  return std::make_unique<N5Writer>(path, info, NativeFields(n5::kNativeTag, info));
}

}  // namespace shardseg::io
