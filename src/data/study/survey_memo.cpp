#include "data/study/survey_memo.h"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "core/packing.h"
#include "data/sharing/cache_folder.h"

namespace shardseg::data {
namespace {

/// Changes whenever a file may have. Whole folders count, since a volume can be a header and other files.
Digest stamp_of(const Dataset& dataset) {
  Digest stamp;
  std::set<fs::path> folders;
  for (const fs::path& path : dataset.files()) {
    stamp.add(fs::absolute(path).lexically_normal().string());
    folders.insert(path.parent_path());
    std::error_code error;
    if (fs::is_symlink(path, error) && fs::is_directory(path, error)) folders.insert(path);
  }
  uint64_t sum = 0;  // A folder lists its files in any order.
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
         entry != fs::end(entry); entry.increment(error)) {
      struct stat status {};
      if (stat(entry->path().c_str(), &status) != 0) continue;
      Digest file;
      file.add(entry->path().filename().string()).add(status.st_size).add(status.st_ino);
      sum += file.add(pack(status.st_mtim)).add(pack(status.st_ctim)).value();
    }
  }
  return stamp.add(sum);
}

}  // namespace

Survey recall_or_survey(const Dataset& dataset, const ForegroundRule& rule, const DataConfig& config,
                        const Group& world) {
  fs::path memo;
  std::string known;
  if (world.is_root()) {
    Digest key = stamp_of(dataset);
    key.add(rule.wanted ? 1 : 0).add(rule.background).add(rule.ignore.value_or(INT64_MIN));
    memo = cache_root(config) / cache_name(key, ".survey");
    known = read_record(memo);
  }
  known = world.broadcast(known);
  if (!known.empty()) return unpack<Survey>(known);
  Survey survey = survey_dataset(dataset, rule, world);
  const auto is_sound = [](const CaseSurvey& found) { return found.errors.empty(); };
  // A cache that can only be read still serves.
  if (world.is_root() && access(memo.parent_path().c_str(), W_OK) == 0 &&
      std::all_of(survey.cases.begin(), survey.cases.end(), is_sound)) {
    write_record(memo, pack(survey));
  }
  return survey;
}

}  // namespace shardseg::data
