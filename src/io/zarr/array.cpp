// The metadata of an array in Zarr 2 and 3.
#include <numeric>

#include "io/checks.h"
#include "io/fields.h"
#include "io/zarr/node.h"

namespace shardseg::io::zarr {
namespace {

constexpr size_t kMostAxes = 16;
constexpr int64_t kMostChunksInShard = 1 << 22;

Index lengths(const Array& array, const Json& list, size_t count) {
  Index values;
  for (const Json& value : list) values.push_back(value.is_number_integer() ? value.get<int64_t>() : -1);
  if (values.empty() || values.size() != count || count > kMostAxes ||
      *std::min_element(values.begin(), values.end()) < 0) {
    refuse_damaged(array.folder, "its metadata has no valid shape for the array or its chunks");
  }
  return values;
}

void add_codec(Array& array, const std::string& name) {
  const std::map<std::string, Codec> kCodecs{{"blosc", Codec::blosc},  {"zstd", Codec::zstd},
                                             {"gzip", Codec::deflate}, {"zlib", Codec::deflate},
                                             {"bz2", Codec::bzip2},    {"crc32c", Codec::crc32c}};
  const auto found = kCodecs.find(name.substr(name.find('.') + 1));  // Also as "numcodecs.zlib".
  if (found == kCodecs.end())
    refuse_unsupported(array.folder, fmt::format("the codec '{}'", name.substr(0, 40)));
  array.codecs.push_back(found->second);
}

float fill_value(const Json& value, SampleType type) {
  if (value.is_number()) return value.get<float>();
  if (!value.is_string()) return value == true ? 1 : 0;
  const std::string word = text(value);
  auto fill = static_cast<float>(parse_number(word));
  if (word.starts_with("0x")) {
    const uint64_t bits = std::strtoull(word.c_str(), nullptr, 16);
    decode_samples({type}, reinterpret_cast<const char*>(&bits), 0, 1, &fill);
  }
  return fill;
}

void read_version_2(Array& array, const Json& json) {
  array.chunk = lengths(array, json.at("chunks"), array.shape.size());
  array.encoding = numpy_encoding(array.folder, text(json.at("dtype"), "record"));
  if (text(member(json, "order")) == "F") std::reverse(array.order.begin(), array.order.end());
  for (const Json& filter : member(json, "filters")) add_codec(array, text(filter.at("id")));
  if (!member(json, "compressor").is_null()) add_codec(array, text(json.at("compressor").at("id")));
  array.key_separator = text(member(json, "dimension_separator")) == "/" ? "/" : ".";
  array.states_separator = json.contains("dimension_separator");
}

void read_codecs(Array& array, const Json& codecs);

void read_sharding(Array& array, const Json& options) {
  Sharding sharding{array.chunk, text(member(options, "index_location")) != "start", false};
  array.chunk = lengths(array, options.at("chunk_shape"), array.shape.size());
  int64_t chunks = 1;
  for (size_t i = 0; i < array.chunk.size(); ++i) {
    const bool divides = array.chunk[i] > 0 && sharding.chunks[i] % array.chunk[i] == 0;
    sharding.chunks[i] = divides ? sharding.chunks[i] / array.chunk[i] : 0;
    chunks = capped_product(chunks, sharding.chunks[i]);
  }
  if (chunks == 0 || chunks > kMostChunksInShard)
    refuse_damaged(array.folder, "its chunks do not fit its shards");
  for (const Json& codec : options.at("index_codecs")) {
    sharding.table_checksum |= text(member(codec, "name"), text(codec)) == "crc32c";
    sharding.table_big_endian |= text(member(member(codec, "configuration"), "endian")) == "big";
  }
  array.sharding = sharding;
  read_codecs(array, options.at("codecs"));
}

void read_codecs(Array& array, const Json& codecs) {
  for (const Json& codec : codecs) {
    const std::string name = text(member(codec, "name"), text(codec));
    const Json& options = member(codec, "configuration");
    if (name == "bytes") {
      array.encoding.big_endian = text(member(options, "endian")) == "big";
    } else if (name == "transpose") {
      Index order = lengths(array, options.at("order"), array.shape.size());
      if (!std::is_permutation(order.begin(), order.end(), array.order.begin())) {
        refuse_damaged(array.folder, "its order of axes is no permutation");
      }
      for (int64_t& axis : order) axis = array.order[axis];
      array.order = order;
    } else if (name == "sharding_indexed" && codecs.size() == 1 && !array.sharding) {
      read_sharding(array, options);
    } else {
      add_codec(array, name);
    }
  }
}

void read_version_3(Array& array, const Json& json) {
  array.version = 3;
  array.chunk =
      lengths(array, json.at("chunk_grid").at("configuration").at("chunk_shape"), array.shape.size());
  const std::string type = text(json.at("data_type"), "record");
  const int64_t bits = parse_integer(type.substr(type.find_last_not_of("0123456789") + 1)).value_or(0);
  const auto known = type == "bool" ? SampleType::uint8 : sample_type(type[0], bits / 8);
  if (!known) refuse_unsupported(array.folder, fmt::format("the data type '{}'", type.substr(0, 40)));
  array.encoding.type = *known;
  const Json& keys = member(json, "chunk_key_encoding");
  const bool old_keys = text(member(keys, "name")) == "v2";
  array.key_prefix = old_keys ? "" : "c";
  array.key_separator =
      text(member(member(keys, "configuration"), "separator"), old_keys ? "." : "/") == "/" ? "/" : ".";
  if (!member(json, "storage_transformers").empty()) refuse_unsupported(array.folder, "storage transformers");
  read_codecs(array, json.at("codecs"));
}

}  // namespace

Array array_of(const Node& node) {
  if (node.array.is_null()) refuse_damaged(node.folder, "the metadata of its array is missing");
  Array array{node.folder};
  array.shape = lengths(array, node.array.at("shape"), node.array.at("shape").size());
  array.order.resize(array.shape.size());
  std::iota(array.order.begin(), array.order.end(), 0);
  const Json& version = node.array.at("zarr_format");
  if (version != 2 && version != 3) refuse_unsupported(node.folder, "a Zarr version other than 2 and 3");
  (version == 2 ? read_version_2 : read_version_3)(array, node.array);
  const Json& fill = member(node.array, "fill_value");
  array.fill = fill_value(fill, array.encoding.type);
  if (fill.is_number_integer()) array.whole_fill = fill.get<int64_t>();
  check_block(node.folder, array.chunk_bytes());
  return array;
}

}  // namespace shardseg::io::zarr
