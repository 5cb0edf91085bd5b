#include "data/sharing/cache_folder.h"

#include <fnmatch.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "core/fail.h"
#include "core/log.h"
#include "core/stop.h"
#include "core/text.h"
#include "data/cache/cache.h"

namespace shardseg::data {
namespace {

using namespace std::chrono_literals;

constexpr int kCacheVersion = 3;
constexpr std::string_view kPrefix = "shardseg-";
constexpr std::string_view kDraftMark = ".draft-";
constexpr size_t kDigestLength = 16;
constexpr auto kSilence = 60s;  // A builder that writes nothing for so long is not waited for.
constexpr auto kDraftLife = 24h;
constexpr auto kEntryLife = 30 * 24h;

/// Since the file, or any file in the folder, was written.
auto age_of(const fs::path& path) {
  std::error_code error;
  fs::file_time_type newest = fs::last_write_time(path, error);
  if (error) return fs::file_time_type::duration::max();
  for (fs::directory_iterator file(path, error); file != fs::end(file); file.increment(error)) {
    newest = std::max(newest, file->last_write_time(error));
  }
  return fs::file_time_type::clock::now() - newest;
}

/// The index comes last, since it marks an entry as complete.
constexpr std::array kEntryFiles{Cache::kVoxelFile, Cache::kCountFile, Cache::kIndexFile};

/// The cache's folder may be one that the user keeps other things in.
bool is_own_name(const std::string& name) {
  const std::string digest = join(std::vector<std::string>(kDigestLength, "[0-9a-f]"), "");
  const std::string time = join(std::vector<std::string>(20, "[0-9]"), "");
  const std::string pattern = fmt::format("{}+([0-9])-{}.@(survey|data|data{}{}-{}-+([0-9]))", kPrefix,
                                          digest, kDraftMark, time, digest);
  return fnmatch(pattern.c_str(), name.c_str(), FNM_EXTMATCH) == 0;
}

/// Whatever else someone has put in an entry's folder stays, and the folder with it.
void remove_entry(const fs::path& entry) {
  std::error_code ignored;
  if (fs::is_directory(fs::symlink_status(entry, ignored)) && access(entry.c_str(), R_OK) == 0) {
    clear_pending(entry);
    for (const char* name : kEntryFiles) fs::remove(entry / name, ignored);
    rmdir(entry.c_str());
  } else if (entry.extension() == ".survey") {
    fs::remove(entry, ignored);
  }
}

/// Returns the error, unless another job has finished first, whose result is as good.
std::error_code commit(const fs::path& draft, const CacheEntry& entry) {
  std::error_code error;
  fs::rename(draft, entry.folder, error);
  if (!error || entry.is_complete(entry.folder)) return {};
  for (const char* name : kEntryFiles) {
    fs::rename(draft / name, entry.folder / name, error);
    if (error) break;
  }
  return error;
}

/// An entry that cannot be read may be sound, and in use by someone else.
void require_readable(const fs::path& entry) {
  for (const char* name : kEntryFiles) {
    if (access((entry / name).c_str(), R_OK) == 0 || errno == ENOENT) continue;
    refuse("Cannot read {}: {}. Mend that, or choose another data.cache.", (entry / name).string(),
           std::generic_category().message(errno));
  }
}

std::vector<fs::path> own_entries(const fs::path& root) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(root, error); entry != fs::end(entry); entry.increment(error)) {
    if (is_own_name(entry->path().filename())) entries.push_back(entry->path());
  }
  return entries;
}

/// Processes that have the same one know each other by their ids.
std::string process_space() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code error;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return Digest()
      .add(boot)
      .add(host.data())
      .add(fs::read_symlink("/proc/self/ns/pid", error).string())
      .text();
}

/// A folder in the making: <entry>.draft-<start time>-<process space>-<process id>.
class Draft {
 public:
  explicit Draft(const fs::path& entry)
      : entry_(entry),
        path_(fmt::format("{}{}{:020}-{}-{}", entry.string(), kDraftMark,
                          std::chrono::system_clock::now().time_since_epoch() / 1ns, process_space(),
                          getpid())) {
    make_folder(path_);
  }
  ~Draft() { remove_entry(path_); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const fs::path& path() const { return path_; }

  /// Also clears away what killed jobs have left.
  bool has_living_elder() const {
    const std::string here = "-" + process_space() + "-";
    bool found = false;
    for (const fs::path& other : own_entries(entry_.parent_path())) {
      const std::string name = other.filename().string();
      if (name.find(kDraftMark) == std::string::npos) continue;
      const size_t space = name.find(here);
      const bool dead =
          space != std::string::npos && kill(std::atoi(&name[space + here.size()]), 0) != 0 && errno == ESRCH;
      if (dead || age_of(other) > kDraftLife) remove_entry(other);
      found |=
          !dead && name.starts_with(entry_.filename().string()) && other < path_ && age_of(other) < kSilence;
    }
    return found;
  }

 private:
  fs::path entry_;
  fs::path path_;
};

/// Null if the entry is there. Waiting only saves work: two jobs that both build are still safe.
std::unique_ptr<Draft> claim(const CacheEntry& entry) {
  require_readable(entry.folder);
  if (entry.is_complete(entry.folder)) return nullptr;
  auto draft = std::make_unique<Draft>(entry.folder);
  for (bool told = false; draft->has_living_elder(); told = true) {
    if (!told) inform("Waiting for another job that is preprocessing the same data.");
    stop_if_requested();
    std::this_thread::sleep_for(100ms);
    std::error_code ignored;
    fs::last_write_time(draft->path(), fs::file_time_type::clock::now(), ignored);
    if (entry.is_complete(entry.folder)) return nullptr;
  }
  std::error_code error;
  const bool existed = fs::exists(entry.folder, error);
  if (entry.is_complete(entry.folder)) return nullptr;
  if (existed) {
    warn("{} is damaged, and is built again.", entry.folder.string());
    remove_entry(entry.folder);
  }
  const uintmax_t free = fs::space(draft->path(), error).available;
  if (!error && free < entry.bytes) {
    refuse(
        "The preprocessed data needs {}, but {} has {} free. "
        "Free some space, or point data.cache at a larger disk.",
        format_bytes(entry.bytes), entry.folder.parent_path().string(), format_bytes(free));
  }
  return draft;
}

}  // namespace

fs::path cache_root(const DataConfig& config) {
  const auto variable = [](const char* name) { return fs::path(std::getenv(name) ? std::getenv(name) : ""); };
  const fs::path home = variable("HOME");
  if (!config.cache.empty()) {
    const fs::path root =
        config.cache.starts_with("~/") ? home / config.cache.substr(2) : fs::path(config.cache);
    make_folder(root);
    if (access(root.c_str(), W_OK) != 0 && own_entries(root).empty()) {
      refuse("data.cache {} cannot be written to. Choose another folder.", root.string());
    }
    return fs::absolute(root);
  }
  std::error_code error;
  for (const fs::path& root : {variable("XDG_CACHE_HOME") / "shardseg", home / ".cache/shardseg",
                               fs::temp_directory_path(error) / fmt::format("shardseg-{}", getuid())}) {
    if (!root.is_absolute()) continue;
    fs::create_directories(root, error);
    if (access(root.c_str(), W_OK) != 0) continue;
    for (const fs::path& entry : own_entries(root)) {
      if (age_of(entry) > kEntryLife && fs::exists(entry, error)) remove_entry(entry);
    }
    return root;
  }
  refuse("Neither the home folder nor the temporary one can hold the cache. Name a folder as data.cache.");
}

std::string cache_name(Digest key, const std::string& ending) {
  return fmt::format("{}{}-{}{}", kPrefix, kCacheVersion, key.text(), ending);
}

void write_record(const fs::path& path, const std::string& content) {
  for (const fs::path& left : pending_in(path.parent_path())) {
    std::error_code ignored;
    if (age_of(left) > kSilence) fs::remove(left, ignored);
  }
  write_file(path, Digest().add(content).text() + content);
}

std::string read_record(const fs::path& path) {
  if (access(path.c_str(), R_OK) != 0) return "";
  const std::string stored = read_file(path);
  std::string content = stored.substr(std::min(stored.size(), kDigestLength));
  if (!stored.starts_with(Digest().add(content).text())) return "";
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return content;
}

fs::path obtain_entry(const CacheEntry& entry, const Group& world) {
  for (const Group& group : {world, world.node(), Group()}) {
    const std::unique_ptr<Draft> draft = group.is_root() ? claim(entry) : nullptr;
    const fs::path target = group.broadcast(entry.folder.string());
    const fs::path folder = group.broadcast((draft ? draft->path() : entry.folder).string());
    std::error_code error;
    // On a machine's own disk, a folder of this name may be what a clean-up left of an entry.
    const bool usable = folder == target ? entry.is_complete(target) : fs::is_directory(folder, error);
    const std::vector<char> visible = group.all_gather_value<char>(usable ? 1 : 0);
    if (std::count(visible.begin(), visible.end(), 0) > 0) continue;
    if (folder == target) return target;
    entry.build(folder, group);
    if (draft && (error = commit(folder, entry))) {
      fail("Cannot rename {}: {}. Check the folder, or choose another data.cache.", folder.string(),
           error.message());
    }
    group.barrier();
    return target;
  }
  fail("{} vanished while it was opened. Try again.", entry.folder.string());
}

}  // namespace shardseg::data
