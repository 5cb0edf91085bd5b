#include "io/identity.h"

#include <fstream>

#include "core/digest.h"
#include "core/packing.h"
#include "core/stop.h"
#include "io/objects.h"
#include "io/samples.h"

namespace shardseg::io {
namespace {

constexpr int64_t kMostBytesRead = 256 << 20;
/// A hundred requests.
constexpr int64_t kMostListedRemotely = 100'000;

void add_file_bytes(Digest& digest, const fs::path& volume, const VolumeReader& reader) {
  static thread_local std::vector<char> chunk(1 << 20);
  for (const fs::path& path : reader.files()) {
    // The names of slices and chunks say where their voxels lie.
    digest.add(path.lexically_relative(volume).string());
    std::ifstream file(path, std::ios::binary);
    while (file.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
      stop_if_requested();
      digest.add_bytes(chunk.data(), file.gcount());
    }
    if (!file.eof()) refuse("Cannot read {}. Check the file and its permissions.", path.string());
  }
}

void add_header(Digest& digest, const VolumeInfo& info) {
  const Geometry& geometry = info.geometry;
  digest.add(pack(info.shape)).add(info.channels).add(to_string(info.type)).add(to_string(geometry.unit));
  digest.add(pack(geometry.spacing.value_or(Double3{}))).add(pack(geometry.origin)).add(info.native_header);
}

void add_voxels(Digest& digest, VolumeReader& reader) {
  std::vector<float> values;
  for (int64_t channel = 0; channel < reader.info().channels; ++channel) {
    for (const Box& box : reading_order(Box::of_size(reader.info().shape), 1, reader.block_size())) {
      values.resize(box.voxels());
      reader.read(box, channel, values.data());
      digest.add_bytes(values.data(), values.size() * sizeof(float));
    }
  }
}

void add_stamps(Digest& digest, const fs::path& volume, const VolumeReader& reader) {
  if (!is_url(volume) && !fs::is_directory(volume)) {
    for (const fs::path& path : reader.files()) digest.add(stamp_of_file(path));
    return;
  }
  if (is_url(volume)) digest.add(volume.string()).add(stamp_of_remote_metadata(reader.storage()));
  uint64_t sum = 0;  // A folder lists its files in any order.
  int64_t count = 0;
  const bool whole =
      each_object(is_url(volume) ? reader.storage() : volume, [&](const std::string& key, const auto& stamp) {
        sum += Digest().add(key).add(stamp()).value();
        return !is_url(volume) || ++count < kMostListedRemotely;
      });
  if (whole) digest.add(sum);
}

}  // namespace

bool is_known_by_metadata(const VolumeInfo& info) {
  return product(info.shape) * info.channels * sample_bytes(info.type) >= kMostBytesRead;
}

std::string identity_of(const std::vector<fs::path>& volumes) {
  Digest digest;
  for (const fs::path& volume : volumes) {
    // The arrays of an HDF5 file all lie in that one file.
    if (const auto inside = inside_container(volume); inside && !fs::is_directory(inside->container))
      digest.add(inside->inner);
    const std::unique_ptr<VolumeReader> reader = open_volume(volume);
    const bool large = is_known_by_metadata(reader->info());
    if (large || is_url(volume)) add_header(digest, reader->info());
    if (large) {
      add_stamps(digest, volume, *reader);
    } else if (is_url(volume)) {
      add_voxels(digest, *reader);
    } else {
      add_file_bytes(digest, volume, *reader);
    }
  }
  return digest.text();
}

}  // namespace shardseg::io
