#include "io/folders.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "core/text.h"

namespace shardseg::io {
namespace {

/// Pads each number with zeros, so that the order of text is the order of numbers.
std::string natural_key(const std::string& name) {
  constexpr std::string_view kDigits = "0123456789";
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of(kDigits, at), name.size()) - at;
    if (digits > 0) key.append(32 - std::min<size_t>(digits, 32), '0');
    key += name.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return lowercase(key) + '\0' + name;
}

}  // namespace

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::map<std::string, fs::path> sorted;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (!name.starts_with('.')) sorted[natural_key(name)] = entry->path();
  }
  if (error)
    refuse("Cannot list {}: {}. Check the path and its permissions.", folder.string(), error.message());
  std::vector<fs::path> paths;
  for (auto& entry : sorted) paths.push_back(std::move(entry.second));
  return paths;
}

std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

PendingFolder::PendingFolder(const fs::path& target, bool replaceable) : target_(target), pending_(target) {
  std::error_code ignored;
  if (!replaceable && fs::exists(target, ignored) && !fs::is_empty(target, ignored)) {
    refuse("{} exists, and is no volume of this kind. Move it away, or write elsewhere.", target.string());
  }
  make_folder(path());
}

void PendingFolder::commit() {
  // One flush for all the files inside, of which there may be thousands.
  if (const int folder = open(path().c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    syncfs(folder);
    close(folder);
  }
  // A folder cannot be renamed over another one. The old one leaves with `old`, or comes back on a failure.
  const PendingPath old(target_);
  std::error_code ignored;
  fs::rename(target_, old.path(), ignored);
  try {
    pending_.commit();
  } catch (const Error&) {
    fs::rename(old.path(), target_, ignored);
    throw;
  }
}

}  // namespace shardseg::io
