#pragma once

#include "core/json_fwd.h"
#include "io/blocks.h"
#include "io/url.h"

// The files of a Zarr or N5 store, on a disk or at a URL. Any thread may call these. Only what is known to be
// absent counts as absent: a refusal throws InputError, and a server that keeps failing throws Error.
namespace shardseg::io {

/// Requests to have in flight at once.
inline size_t parallel_requests(const fs::path& path) { return is_url(path) ? 16 : 1; }

/// At most `count` bytes.
struct ByteRange {
  static constexpr int64_t kAtEnd = -1;

  int64_t offset = 0;
  int64_t count = 0;
};

struct Fetched {
  Block bytes;
  int64_t whole_size = 0;
  std::string version;  // What a server says of it.
};

std::optional<Fetched> fetch(const fs::path& object, const ByteRange& range);
/// A small one, whole. Empty if it is absent.
std::string read_object(const fs::path& object);
bool object_exists(const fs::path& object);
/// Of its size and its time, on a disk.
uint64_t stamp_of_file(const fs::path& file);

/// These two ask a server once for each object, until `forget_metadata`.
bool has_metadata(const fs::path& object);
/// Null if it is absent.
Json read_metadata_file(const fs::path& object);
/// Stands for the content and the version of all metadata within `folder`.
uint64_t stamp_of_remote_metadata(const fs::path& folder);
void forget_metadata();

/// Gets a path within the folder, and a number that changes with the content. Says whether to go on.
using ObjectVisitor = std::function<bool(const std::string& key, const std::function<uint64_t()>& stamp)>;
/// At any depth, in any order. False unless it has visited all: HTTP has no lists.
bool each_object(const fs::path& folder, const ObjectVisitor& visit);
/// Over HTTP, those of the usual names that hold metadata.
std::vector<fs::path> folders_in(const fs::path& folder);

/// Lasts once this returns. A kill may leave a part of it on a disk.
void put_object(const fs::path& object, std::string_view content);
void remove_object(const fs::path& object);
void remove_objects(const fs::path& folder);

/// Tells which of a folder's objects exist: one by one, or by a list once that is the cheaper way.
class ObjectIndex {
 public:
  explicit ObjectIndex(fs::path folder) : folder_(std::move(folder)) {}

  std::vector<bool> has(const std::vector<std::string>& keys);
  /// Without asking.
  bool lacks(const std::string& key) const;

 private:
  void try_listing();

  fs::path folder_;
  size_t asked_ = 0;
  size_t next_listing_ = 256;
  std::optional<std::vector<size_t>> listed_;  // The keys' hashes, sorted.
};

}  // namespace shardseg::io
