#pragma once

#include <functional>

#include "core/digest.h"
#include "core/files.h"
#include "shardseg/config/data.h"
#include "shardseg/group.h"

namespace shardseg::data {

/// data.cache, or else the user's cache folder, from which entries go after a month without use. Makes it.
fs::path cache_root(const DataConfig& config);
/// Holds the version of the cache's format, so that no entry is ever read by other code than wrote it.
std::string cache_name(Digest key, const std::string& ending);

/// A small file with a checksum. Reading gives nothing if it is missing or damaged, and else marks it as
/// used.
void write_record(const fs::path& path, const std::string& content);
std::string read_record(const fs::path& path);

struct CacheEntry {
  fs::path folder;
  uint64_t bytes = 0;
  std::function<bool(const fs::path&)> is_complete;
  /// Fills a new folder. All ranks of the group call it.
  std::function<void(const fs::path&, const Group&)> build;
};

/// Returns the entry's folder once this rank can read it. It is built aside and then renamed, so that no
/// interruption and no other job can spoil it, and no lock is needed. If another job is building it, this
/// waits. Where the ranks share no file system, each machine builds its own.
fs::path obtain_entry(const CacheEntry& entry, const Group& world);

}  // namespace shardseg::data
