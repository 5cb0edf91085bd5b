#include "data/study/study.h"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "core/log.h"
#include "core/text.h"
#include "data/sharing/cache_folder.h"
#include "data/sharing/digest.h"
#include "data/sharing/packing.h"

namespace shardseg {
namespace {

constexpr size_t kProblemsShown = 10;
constexpr size_t kFilesCompared = 16;

std::vector<fs::path> files_of(const Dataset& dataset) {
  std::vector<fs::path> paths;
  for (const CaseFiles& files : dataset.cases) {
    paths.insert(paths.end(), files.images.begin(), files.images.end());
    paths.push_back(files.label);
  }
  return paths;
}

/// Each rank reads a share of the cases for all, so all must have the same. Many ranks ask this at once, so
/// it looks into a few files only.
void require_same_data(const Dataset& dataset, const Group& world) {
  if (world.size() == 1) return;
  Digest digest;
  const std::vector<fs::path> paths = files_of(dataset);
  const size_t stride = paths.size() / kFilesCompared | 1;
  for (size_t i = 0; i < paths.size(); ++i) {
    digest.add(paths[i].filename().string());
    if (i % stride != 0) continue;
    std::error_code error;
    const uintmax_t size = fs::file_size(paths[i], error);
    std::string middle(1 << 14, 0);
    std::ifstream(paths[i])
        .seekg(error || size < middle.size() ? 0 : size / 2)
        .read(middle.data(), middle.size());
    digest.add(size).add(middle);
  }
  if (dataset.labels) digest.add(pack(dataset.labels->values));
  const std::vector<std::string> all = world.all_gather(digest.text() + dataset.folder.string());
  const size_t length = digest.text().size();
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank].compare(0, length, all[0], 0, length) == 0) continue;
    refuse("Ranks 0 and {} see different data, in {} and {}. Give every rank the same data set.", rank,
           all[0].substr(length), all[rank].substr(length));
  }
}

/// Changes whenever a file may have. Whole folders count, since a volume can be a header and other files.
Digest stamp_of(const Dataset& dataset) {
  Digest stamp;
  std::set<fs::path> folders;
  for (const fs::path& path : files_of(dataset)) {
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

Survey recall_or_survey(const Dataset& dataset, const DataConfig& config, const Group& world,
                        Reading reading) {
  const std::vector<std::string>& names = dataset.channel_names;
  ForegroundRule rule{config.normalize == Normalize::ct, 0, config.ignore_label};
  if (config.normalize == Normalize::automatic) {
    rule.wanted = names.empty() || std::any_of(names.begin(), names.end(), is_ct_name);
  }
  if (dataset.labels) rule.background = dataset.labels->values[0];
  if (dataset.labels && !rule.ignore) rule.ignore = dataset.labels->ignore;
  if (reading == Reading::always) return survey_dataset(dataset, rule, world);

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

void lay_grids(Study& study) {
  std::array<std::vector<int64_t>, 3> sizes;
  for (size_t i = 0; i < study.dataset.cases.size(); ++i) {
    const CaseSurvey& found = study.survey.cases[i];
    CaseGrid& grid = study.grids.emplace_back();
    if (!found.errors.empty()) continue;
    try {
      grid = make_grid(found.shape, found.geometry, found.image.content, study.preprocessing,
                       study.dataset.cases[i].images[0].string());
    } catch (const InputError& error) {
      study.problems.errors.emplace_back(error.what());
      continue;
    }
    for (int a = 0; a < 3; ++a) sizes[a].push_back(grid.shape[a]);
    study.fingerprint.voxels += product(grid.shape);
  }
  if (!sizes[0].empty()) study.fingerprint.median_shape = per_axis([&](int a) { return quantile(sizes[a]); });
}

std::vector<std::string> shortened(std::vector<std::string> lines, size_t most, const Dataset& dataset) {
  const size_t count = lines.size();
  if (count <= most) return lines;
  lines.resize(most);
  lines.push_back(fmt::format("{} more: shardseg check {} lists all.", count - most,
                              shell_word(dataset.folder.string())));
  return lines;
}

}  // namespace

Study study_dataset(const fs::path& folder, Config& config, const Group& world, Reading reading,
                    const std::string& inherited) {
  Study study;
  study.dataset = find_dataset(folder, study.problems);
  require_same_data(study.dataset, world);
  // A case that was left out above would only be missed again.
  if (study.problems.errors.empty()) {
    try {
      study.split = split_cases(study.dataset, config.data);
    } catch (const InputError& error) {
      study.problems.errors.emplace_back(error.what());
    }
  }
  study.survey = recall_or_survey(study.dataset, config.data, world, reading);
  check_cases(study, config.data);
  if (study.fingerprint.cases == 0) return study;
  choose_preprocessing(study, config, inherited);
  choose_augmentation(study, config);
  lay_grids(study);
  return study;
}

std::string list_errors(const Study& study, size_t most) {
  const std::vector<std::string>& errors = study.problems.errors;
  if (errors.size() == 1) return errors[0];
  return fmt::format("{} has {} problems:\n  {}", study.dataset.folder.string(), errors.size(),
                     join(shortened(errors, most, study.dataset), "\n  "));
}

void require_sound(const Study& study) {
  if (!study.problems.errors.empty()) refuse("{}", list_errors(study, kProblemsShown));
  for (const std::string& warning : shortened(study.problems.warnings, kProblemsShown, study.dataset))
    warn("{}", warning);
}

}  // namespace shardseg
