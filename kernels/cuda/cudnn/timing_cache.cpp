#include "kernels/cuda/cudnn/timing_cache.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"

namespace shardseg::kernels::cudnn {
namespace {

constexpr const char* kFormat = "shardseg-engine-1";

fs::path user_cache() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (cache != nullptr && *cache != 0) return fs::path(cache) / "shardseg/engines";
  return fs::path(home != nullptr ? home : ".") / ".cache/shardseg/engines";
}

std::string folder_name(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return text;
}

}  // namespace

TimingCache::TimingCache(const std::string& root, const std::string& setup)
    : folder_((root.empty() ? user_cache() : fs::path(root)) / folder_name(setup)) {}

std::optional<int64_t> TimingCache::find(const Call& call) const {
  std::ifstream file(folder_ / to_string(call));
  std::string format;
  int64_t rank = 0;
  if (file >> format >> rank && format == kFormat) return rank;
  return std::nullopt;
}

int64_t TimingCache::settle(const Call& call, int64_t rank) {
  try {
    make_folder(folder_);
    const fs::path entry = folder_ / to_string(call);
    PendingPath pending(entry);
    write_file(pending.path(), fmt::format("{} {}\n", kFormat, rank));
    // Unlike a rename, a link never replaces a file. It also fails where the file system has no links.
    std::error_code not_linked;
    fs::create_hard_link(pending.path(), entry, not_linked);
    if (not_linked && !find(call)) pending.commit();
  } catch (const std::exception& error) {
    if (!warned_) warn("Timed engines are not kept. {} Set cuda.cache to another folder.", error.what());
    warned_ = true;
  }
  return find(call).value_or(rank);
}

}  // namespace shardseg::kernels::cudnn
