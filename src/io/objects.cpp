#include "io/objects.h"

#include <sys/stat.h>
#include <unistd.h>

#include <mutex>

#include "core/digest.h"
#include "core/json.h"
#include "core/parallel.h"
#include "core/stop.h"
#include "io/bytes/sink.h"
#include "io/checks.h"
#include "io/folders.h"
#include "io/remote/remote.h"

namespace shardseg::io {
namespace {

constexpr int64_t kLargestMetadata = 16 << 20;
/// A list is given up past this many entries for each object that was asked about.
constexpr size_t kEntriesPerQuestion = 64;
constexpr std::array kMetadataNames{"zarr.json", ".zarray", ".zgroup", "attributes.json"};

struct Metadata {
  std::string text;
  std::string version;
};
std::mutex metadata_lock;
std::map<std::string, std::optional<Metadata>> known_metadata;

std::optional<Metadata> remote_metadata(const fs::path& url) {
  const std::lock_guard lock(metadata_lock);
  if (const auto found = known_metadata.find(url); found != known_metadata.end()) return found->second;
  const std::optional<Fetched> fetched = remote::get(url, {0, kLargestMetadata});
  std::optional<Metadata>& known = known_metadata[url];
  if (fetched) known = {{fetched->bytes.data.get(), fetched->bytes.bytes().size()}, fetched->version};
  return known;
}

/// What cannot be looked at is left for its reader to explain.
bool is_absent(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool each_file(const fs::path& folder, const ObjectVisitor& visit) {
  const size_t prefix = (folder / "").native().size();
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    std::error_code dangling;
    if (entry->is_directory(dangling)) continue;
    stop_if_requested();
    const auto stamp = [&] { return stamp_of_file(entry->path()); };
    if (!visit(entry->path().native().substr(prefix), stamp)) return false;
  }
  return !error || is_absent(folder);
}

}  // namespace

std::optional<Fetched> fetch(const fs::path& object, const ByteRange& range) {
  if (is_url(object)) return remote::get(object, range);
  if (is_absent(object)) return std::nullopt;
  const std::unique_ptr<ByteSource> file = open_file(object);
  const int64_t size = file->size();
  const int64_t offset =
      range.offset == ByteRange::kAtEnd ? std::max<int64_t>(size - range.count, 0) : range.offset;
  Fetched fetched{Block(std::clamp<int64_t>(size - offset, 0, range.count)), size};
  file->read(offset, fetched.bytes.size, fetched.bytes.data.get());
  return fetched;
}

std::string read_object(const fs::path& object) {
  const std::optional<Fetched> found = fetch(object, {0, kLargestMetadata});
  return found ? std::string(found->bytes.data.get(), found->bytes.size) : "";
}

uint64_t stamp_of_file(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return Digest().add(status.st_size).add(status.st_mtim.tv_sec).add(status.st_mtim.tv_nsec).value();
}

bool object_exists(const fs::path& object) {
  return is_url(object) ? remote::exists(object) : !is_absent(object);
}

bool has_metadata(const fs::path& object) {
  return is_url(object) ? remote_metadata(object).has_value() : is_file(object);
}

Json read_metadata_file(const fs::path& object) {
  if (!has_metadata(object)) return {};
  return is_url(object) ? parse_json(remote_metadata(object).value().text, object.string())
                        : read_json(object);
}

uint64_t stamp_of_remote_metadata(const fs::path& folder) {
  Digest digest;
  for (const char* name : kMetadataNames) {
    if (const std::optional<Metadata> found = remote_metadata(folder / name))
      digest.add(found->text).add(found->version);
  }
  return digest.value();
}

void forget_metadata() {
  const std::lock_guard lock(metadata_lock);
  known_metadata.clear();
}

bool each_object(const fs::path& folder, const ObjectVisitor& visit) {
  if (!is_url(folder)) return each_file(folder, visit);
  return is_s3(folder) && remote::list(folder, false, visit);
}

std::vector<fs::path> folders_in(const fs::path& folder) {
  std::vector<fs::path> found;
  if (!is_url(folder)) {
    found = list_folder(folder);
    std::error_code ignored;
    std::erase_if(found, [&](const fs::path& child) { return !fs::is_directory(child, ignored); });
    return found;
  }
  const auto note = [&](const std::string& key, const auto& /*stamp*/) {
    if (key.ends_with('/')) found.push_back(folder / key.substr(0, key.size() - 1));
    return true;
  };
  if (is_s3(folder) && remote::list(folder, true, note)) return found;
  for (const char* name : {"0", "1", "s0", "image", "raw"}) {
    const auto is_there = [&](const char* file) { return has_metadata(folder / name / file); };
    if (std::ranges::any_of(kMetadataNames, is_there)) found.push_back(folder / name);
  }
  return found;
}

void put_object(const fs::path& object, std::string_view content) {
  if (is_url(object)) return remote::put(object, content);
  std::error_code error;
  fs::create_directories(object.parent_path(), error);
  if (error) fail_to_write(object, error.value());
  OutputFile file(object, object);
  file.write(content);
  file.close();
  make_lasting(object);
}

void remove_object(const fs::path& object) {
  if (is_url(object)) return remote::remove(object);
  if (unlink(object.c_str()) != 0 && errno != ENOENT) fail_to_write(object, errno);
}

void remove_objects(const fs::path& folder) {
  if (!is_url(folder)) {
    std::error_code error;
    fs::remove_all(folder, error);
    if (error) fail_to_write(folder, error.value());
    return;
  }
  std::vector<std::string> keys;
  each_object(folder,
              [&](const std::string& key, const auto& /*stamp*/) { return keys.push_back(key), true; });
  in_parallel(keys.size(), parallel_requests(folder), [&](size_t i) { remove_object(folder / keys[i]); });
}

void ObjectIndex::try_listing() {
  next_listing_ = 4 * asked_;
  std::vector<size_t> hashes;
  const bool whole = each_object(folder_, [&](const std::string& key, const auto& /*stamp*/) {
    hashes.push_back(std::hash<std::string>()(key));
    return hashes.size() < kEntriesPerQuestion * asked_;
  });
  if (!whole) return;
  std::ranges::sort(hashes);
  listed_ = std::move(hashes);
}

bool ObjectIndex::lacks(const std::string& key) const {
  return listed_ && !std::ranges::binary_search(*listed_, std::hash<std::string>()(key));
}

std::vector<bool> ObjectIndex::has(const std::vector<std::string>& keys) {
  asked_ += keys.size();
  if (!listed_ && asked_ >= next_listing_) try_listing();
  std::vector<char> found(keys.size());
  in_parallel(keys.size(), listed_ ? 1 : parallel_requests(folder_), [&](size_t i) {
    found[i] = static_cast<char>(listed_ ? !lacks(keys[i]) : object_exists(folder_ / keys[i]));
  });
  return {found.begin(), found.end()};
}

}  // namespace shardseg::io
