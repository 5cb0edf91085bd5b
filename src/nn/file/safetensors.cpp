#include "nn/file/safetensors.h"

#include <zlib.h>
#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>

#include "core/fail.h"
#include "core/files.h"
#include "core/half.h"
#include "core/json.h"

namespace shardseg::nn {
namespace {

static_assert(std::endian::native == std::endian::little);

using Metadata = std::map<std::string, std::string>;
constexpr const char* kChecksumKey = "shardseg.crc32";
constexpr uint64_t kLongestHeader = 100 << 20;

/// Over every name, shape and value, and the rest of the metadata.
std::string checksum(const Weights& tensors, const Metadata& metadata) {
  uLong crc = 0;
  const auto add = [&](const auto& items) {
    if (!items.empty())
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(items.data()), items.size() * sizeof(items[0]));
  };
  for (const auto& [name, tensor] : tensors) {
    add(name);
    add(tensor.shape);
    add(tensor.values);
  }
  for (const auto& [key, value] : metadata) {
    add(key);
    add(value);
  }
  return fmt::format("{:08x}", crc);
}

class Reader {
 public:
  explicit Reader(const fs::path& path) : path_(path), stream_(path, std::ios::binary) {
    std::error_code error;
    size_ = fs::file_size(path, error);
    if (error || !stream_) {
      refuse("Cannot read {}: {}. Check the path and its permissions.", path.string(),
             error ? error.message() : std::strerror(errno));
    }
  }

  TensorFile read() {
    const uint64_t length = values<uint64_t>(0, 1)[0];
    if (length > kLongestHeader) damaged("it does not start with a header's length");
    const std::vector<char> text = values<char>(8, length);
    data_start_ = 8 + length;
    TensorFile file;
    try {
      const Json header = parse_json({text.begin(), text.end()}, "The header of " + path_.string());
      for (const auto& [name, entry] : header.items()) {
        if (name == "__metadata__") {
          file.metadata = entry.get<Metadata>();
        } else if (HostTensor tensor = read_tensor(entry); !tensor.values.empty()) {
          file.tensors[name] = std::move(tensor);
        }
      }
    } catch (const Json::exception&) {
      damaged("its header does not describe tensors");
    }
    const auto stored = file.metadata.extract(kChecksumKey);
    if (stored && stored.mapped() != checksum(file.tensors, file.metadata))
      damaged("its checksum does not match");
    file.verified = !stored.empty();
    return file;
  }

 private:
  [[noreturn]] void damaged(const char* why) const {
    refuse("{} is damaged, or no safetensors file: {}. Copy it again, or choose another file.",
           path_.string(), why);
  }

  template <class T>
  std::vector<T> values(uint64_t at, uint64_t count) {
    if (at > size_ || count > (size_ - at) / sizeof(T)) damaged("it ends too early");
    std::vector<T> result(count);
    stream_.seekg(static_cast<std::streamoff>(at));
    if (!stream_.read(reinterpret_cast<char*>(result.data()), count * sizeof(T)))
      damaged("it cannot be read to its end");
    return result;
  }

  HostTensor read_tensor(const Json& entry) {
    HostTensor tensor{entry.at("shape").get<std::vector<int64_t>>()};
    const auto range = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
    if (range[0] > range[1] || range[1] > size_) damaged("it ends too early");
    double count = 1;
    for (const int64_t length : tensor.shape) count *= length < 0 ? NAN : static_cast<double>(length);
    const auto read_as = [&]<class T>(T /*type*/, auto convert) {
      if (count * sizeof(T) != static_cast<double>(range[1] - range[0]))
        damaged("a tensor's shape and size disagree");
      const std::vector<T> stored = values<T>(data_start_ + range[0], static_cast<uint64_t>(count));
      tensor.values.resize(stored.size());
      std::transform(stored.begin(), stored.end(), tensor.values.begin(), convert);
    };
    const std::string type = entry.at("dtype").get<std::string>();
    if (type == "F32") read_as(float{}, [](float x) { return x; });
    if (type == "F64") read_as(double{}, [](double x) { return static_cast<float>(x); });
    if (type == "F16") read_as(uint16_t{}, from_half);
    if (type == "BF16")
      read_as(uint16_t{}, [](uint16_t x) { return std::bit_cast<float>(uint32_t{x} << 16); });
    return tensor;
  }

  fs::path path_;
  std::ifstream stream_;
  uint64_t size_ = 0;
  uint64_t data_start_ = 0;
};

}  // namespace

TensorFile read_safetensors(const fs::path& path) { return Reader(path).read(); }

void write_safetensors(const fs::path& path, const Weights& tensors, Metadata metadata) {
  metadata.emplace(kChecksumKey, checksum(tensors, metadata));
  Json header{{"__metadata__", metadata}};
  std::vector<std::string_view> parts(2);
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t bytes = tensor.values.size() * sizeof(float);
    header[name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + bytes}}};
    parts.emplace_back(reinterpret_cast<const char*>(tensor.values.data()), bytes);
    offset += bytes;
  }
  std::string text = dump_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  parts[0] = {reinterpret_cast<const char*>(&length), sizeof(length)};
  parts[1] = text;
  write_file(path, parts);
}

}  // namespace shardseg::nn
