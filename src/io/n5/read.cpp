#include <cstring>

#include "io/arrays/attributes.h"
#include "io/arrays/chunked_reader.h"
#include "io/arrays/codecs.h"
#include "io/arrays/json.h"
#include "io/checks.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/n5/dataset.h"
#include "io/objects.h"

namespace shardseg::io {
namespace {

constexpr size_t kMostAxes = 16;

/// Null for a group that has none.
Json attributes_of(const fs::path& folder) { return read_metadata_file(folder / n5::kAttributesFile); }

bool is_dataset(const Json& attributes) {
  return member(attributes, "dimensions").is_array() && attributes.contains("dataType");
}

/// Slowest first.
Index lengths(const fs::path& folder, const Json& attributes, const char* key) {
  Index values;
  for (const Json& value : member(attributes, key))
    values.insert(values.begin(), value.is_number_integer() ? value.get<int64_t>() : 0);
  if (values.empty() || values.size() > kMostAxes || values.size() != attributes.at("dimensions").size())
    refuse_damaged(folder, fmt::format("its attribute '{}' is no valid size", key));
  return values;
}

SampleType type_of(const fs::path& folder, const Json& attributes) {
  const std::string name = text(attributes.at("dataType"));
  if (member(attributes, "isLabelMultiset") == true) refuse_unsupported(folder, "Paintera's label multisets");
  for (int index = 0; index <= static_cast<int>(SampleType::float64); ++index) {
    if (to_string(static_cast<SampleType>(index)) == name) return static_cast<SampleType>(index);
  }
  refuse_unsupported(folder, fmt::format("the data type '{}'", name.substr(0, 40)));
}

std::optional<Codec> codec_of(const fs::path& folder, const Json& attributes) {
  const std::string name = text(member(member(attributes, "compression"), "type"),
                                text(member(attributes, "compressionType"), "raw"));
  if (name == "raw") return std::nullopt;
  if (name == "gzip") return Codec::deflate;
  if (name == "bzip2") return Codec::bzip2;
  if (name == "blosc") return Codec::blosc;
  if (name == "zstd") return Codec::zstd;
  refuse("{} has the compression '{}', which shardseg cannot read. Save it with gzip, Blosc or zstd.",
         folder.string(), name.substr(0, 40));
}

int64_t big_endian_number(std::string_view bytes) {
  int64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

class N5Reader final : public ChunkedReader {
 public:
  N5Reader(const fs::path& path, VolumeInfo info, ChunkGrid grid, fs::path folder, std::optional<Codec> codec)
      : ChunkedReader(path, std::move(info), std::move(grid)),
        folder_(std::move(folder)),
        codec_(codec),
        blocks_(folder_) {}

  std::vector<fs::path> files() const override {
    std::vector<fs::path> all = files_below(folder_);
    if (path_ != folder_ && is_file(path_ / n5::kAttributesFile)) all.push_back(path_ / n5::kAttributesFile);
    return all;
  }
  fs::path storage() const override { return folder_; }

 private:
  std::vector<bool> have(const std::vector<Index>& indices) override {
    std::vector<std::string> keys;
    for (const Index& index : indices) keys.push_back(n5::key_of(index));
    return blocks_.has(keys);
  }

  Block load(const Index& index) override {
    const std::string key = n5::key_of(index);
    const fs::path path = folder_ / key;
    const std::optional<Fetched> file =
        blocks_.lacks(key) ? std::nullopt : fetch(path, {0, grid_.unpacking_bytes});
    if (!file) return {};
    const std::span<char> bytes = file->bytes.bytes();
    const std::string header(bytes.data(), std::min(4 + 4 * index.size(), bytes.size()));
    if (header.size() < 4 + 4 * index.size()) refuse_damaged(path, "it is cut short");
    const int64_t mode = big_endian_number(header.substr(0, 2));
    if (mode > 1 || big_endian_number(header.substr(2, 2)) != std::ssize(index))
      refuse_damaged(path, "it is no block of this array");
    Index size(index.size());
    for (size_t i = 0; i < size.size(); ++i) {
      size[i] = big_endian_number(header.substr(header.size() - 4 * (i + 1), 4));
      if (size[i] < 1 || size[i] > grid_.chunk[i])
        refuse_damaged(path, "its size does not fit the array's blocks");
    }
    // Mode 1 also states the number of values.
    const size_t start = std::min(header.size() + 4 * mode, bytes.size());
    return padded(voxels_of(path, bytes.subspan(start), chunk_bytes(size, grid_.encoding.type)), size);
  }

  Block voxels_of(const fs::path& path, std::span<char> stored, int64_t bytes) const {
    Block voxels(bytes);
    if (codec_) {
      if (unpack(*codec_, stored, voxels.bytes()) != bytes) refuse_damaged(path, "it cannot be unpacked");
    } else {
      if (std::ssize(stored) < bytes) refuse_damaged(path, "it is cut short");
      std::memcpy(voxels.data.get(), stored.data(), bytes);
    }
    return voxels;
  }

  /// Blocks at the array's edge may be cut to it.
  Block padded(Block block, const Index& size) const {
    if (size == grid_.chunk) return block;
    Block whole(chunk_bytes(grid_.chunk, grid_.encoding.type));
    std::memset(whole.data.get(), 0, whole.size);
    const int64_t sample = sample_bytes(grid_.encoding.type);
    const int64_t row_bytes = size.back() * sample;
    for (int64_t row = 0; row < block.size / row_bytes; ++row) {
      int64_t offset = 0;
      int64_t stride = grid_.chunk.back() * sample;
      int64_t rest = row;
      for (size_t i = size.size() - 1; i-- > 0; rest /= size[i], stride *= grid_.chunk[i])
        offset += rest % size[i] * stride;
      std::memcpy(&whole.data[offset], &block.data[row * row_bytes], row_bytes);
    }
    return whole;
  }

  fs::path folder_;
  std::optional<Codec> codec_;
  ObjectIndex blocks_;
};

}  // namespace

bool is_n5(const fs::path& folder) {
  try {
    const Json attributes = attributes_of(folder);
    return is_dataset(attributes) || member(attributes, "n5").is_string();
  } catch (const InputError&) {
    return false;  // Any program may keep a file of that name.
  }
}

bool is_n5_array(const fs::path& folder) { return is_n5(folder) && is_dataset(attributes_of(folder)); }

std::vector<ListedArray> list_n5(const fs::path& folder) {
  std::vector<ListedArray> found;
  walk_groups(folder, [&](const fs::path& place, const std::string& name) {
    const Json attributes = attributes_of(place);
    if (is_dataset(attributes)) found.push_back({name, attributes.at("dimensions").size()});
    return !is_dataset(attributes);
  });
  return found;
}

std::unique_ptr<VolumeReader> open_n5(const fs::path& path) {
  if (is_file(path)) refuse("{} is a file, and N5 is a folder. Check its ending.", path.string());
  const std::string name = choose_array(path, list_n5(path));
  const fs::path folder = name.empty() ? path : path / name;
  const Json own = attributes_of(folder);
  std::vector<Json> attributes(1, own);
  const auto inside = inside_container(folder);
  const fs::path root = inside ? inside->container : path;
  for (fs::path above = folder; above != root && above.has_relative_path();)
    attributes.push_back(attributes_of(above = above.parent_path()));

  const ArrayFacts facts =
      array_facts(folder, lengths(folder, own, "dimensions"), attributes, ListOrder::fastest_first);
  NativeFields native = facts.native();
  native.set("kind", attributes.size() == 1 ? "array" : "group");
  VolumeInfo info{.type = type_of(folder, own),
                  .geometry = facts.geometry,
                  .native_header = native.encoded(n5::kNativeTag),
                  .doubts = facts.doubts};
  ChunkGrid grid{facts.axes, lengths(folder, own, "blockSize"), {info.type, true}};
  const int64_t bytes = chunk_bytes(grid.chunk, info.type);
  check_block(folder, bytes);
  grid.unpacking_bytes = packed_bound(bytes);
  return std::make_unique<N5Reader>(path, std::move(info), std::move(grid), folder, codec_of(folder, own));
}

}  // namespace shardseg::io
