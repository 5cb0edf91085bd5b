#include "data/study/survey_memo.h"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "core/json.h"
#include "core/packing.h"
#include "data/dataset/sidecar.h"
#include "data/sharing/cache_folder.h"
#include "io/identity.h"
#include "io/url.h"

namespace shardseg::data {
namespace {

/// Goes up when a survey's fields change, or what the readers make of a file.
constexpr uint64_t kSurveyVersion = 4;

uint64_t stamp_of_file(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  Digest file;
  file.add(path.filename().string()).add(status.st_size).add(status.st_ino);
  return file.add(pack(status.st_mtim)).add(pack(status.st_ctim)).value();
}

/// What belongs to a volume that lies among other things, such as in a home folder.
uint64_t stamp_of_parts(const fs::path& volume) {
  uint64_t sum = stamp_of_file(sidecar_of(volume));
  try {
    for (const fs::path& part : io::open_volume(volume)->files()) sum += stamp_of_file(part);
  } catch (const InputError&) {
    // The survey will say so, and is then not kept.
  }
  return sum;
}

/// For a remote store, or one with too many files to hold their names.
std::optional<uint64_t> stamp_of_store(const fs::path& path) {
  try {
    if (!io::is_url(path) && !fs::is_directory(path)) return std::nullopt;
    const std::unique_ptr<io::VolumeReader> volume = io::open_volume(path);
    if (volume->storage().empty() || !(io::is_url(path) || io::is_known_by_metadata(volume->info())))
      return std::nullopt;
    return Digest().add(io::identity_of({path})).add(stamp_of_file(sidecar_of(path))).value();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Changes whenever a file may have. Whole folders count, since a volume can be a header and other files.
Digest stamp_of(const Dataset& dataset) {
  Digest stamp;
  for (const CaseFiles& files : dataset.cases)
    stamp.add(files.images.size()).add(pack(files.part.value_or(Box())));
  std::set<fs::path> folders;
  uint64_t sum = 0;  // A folder lists its files in any order.
  std::set<fs::path> seen;
  for (const fs::path& path : dataset.files()) {
    stamp.add(io::in_full(path).string());
    if (!seen.insert(path).second) continue;
    if (const std::optional<uint64_t> identity = stamp_of_store(path)) {
      stamp.add(*identity);
      continue;
    }
    const std::optional<io::InnerPath> inner = io::inside_container(path);
    const fs::path stored = fs::absolute(inner ? inner->container : path);
    std::error_code error;
    const bool stands_alone = !dataset.source.images.empty() || dataset.cases.size() == 1;
    if (fs::is_directory(stored, error) && (stands_alone || fs::is_symlink(stored, error)))
      folders.insert(stored);
    if (stands_alone) {
      sum += stamp_of_file(stored) + stamp_of_parts(path);
    } else {
      folders.insert(stored.parent_path());
    }
  }
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
         entry != fs::end(entry); entry.increment(error)) {
      sum += stamp_of_file(entry->path());
    }
  }
  return stamp.add(sum);
}

}  // namespace

Survey recall_or_survey(const Dataset& dataset, const SurveyRule& rule, const DataConfig& config,
                        const Group& world) {
  fs::path memo;
  std::string known;
  if (world.is_root()) {
    Digest key = stamp_of(dataset);
    key.add(kSurveyVersion).add(dump_json(labels_to_json(rule.labels))).add(rule.background);
    key.add(rule.histograms ? 1 : 0).add(rule.profiles ? 1 : 0);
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
