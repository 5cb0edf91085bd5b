// The lists of cases that the Decathlon, MONAI and nnU-Net keep in JSON.

#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "core/text.h"
#include "data/dataset/description.h"
#include "io/url.h"

namespace shardseg::data {
namespace {

using List = ListedCase::List;

constexpr std::array<std::pair<const char*, List>, 7> kLists{{{"training", List::training},
                                                              {"train", List::training},
                                                              {"validation", List::validation},
                                                              {"valid", List::validation},
                                                              {"val", List::validation},
                                                              {"test", List::test},
                                                              {"testing", List::test}}};

/// MONAI keeps the root of the paths outside the list, which often lies in a folder of its own below it.
fs::path located(const fs::path& file, std::string text) {
  if (fs::path url = io::without_secrets(text); io::is_url(url)) return url;
  std::replace(text.begin(), text.end(), '\\', '/');
  const fs::path path = fs::path(text).lexically_normal();
  const fs::path beside = file.parent_path() / path;
  if (lowercase(file.filename().string()) == "dataset.json" || is_taken(outer_volume(beside))) return beside;
  const fs::path above = (fs::absolute(file).parent_path() / ".." / path).lexically_normal();
  return is_taken(outer_volume(above)) ? above : beside;
}

ListedCase read_entry(const Json& item, List list, const fs::path& file) {
  ListedCase listed{{"", {}, located(file, item.at("label"))}, list};
  CaseFiles& files = listed.files;
  for (const Json& image : item.at("image")) files.images.push_back(located(file, image));
  files.name = case_name(files.images.size() == 1 ? files.images[0] : files.label);
  const Json fold = item.value("fold", Json());
  listed.fold = whole_number(fold);
  if (!listed.fold && !fold.is_null()) {
    refuse("{} gives {} the fold {}. Make it a whole number.", file.string(), files.name,
           dump_json(fold).substr(0, 200));
  }
  return listed;
}

/// Several labels of one image are boxes of it.
void name_boxes_by_labels(std::vector<ListedCase>& cases) {
  std::map<std::vector<fs::path>, std::set<fs::path>> labels;
  for (const ListedCase& listed : cases) labels[listed.files.images].insert(listed.files.label);
  for (ListedCase& listed : cases) {
    if (labels[listed.files.images].size() > 1) listed.files.name = case_name(listed.files.label);
  }
}

const fs::path& naming_file(const CaseFiles& files) {
  return files.images.size() == 1 ? files.images[0] : files.label;
}

bool names_are_distinct(const std::vector<ListedCase>& cases) {
  std::map<std::string, fs::path> owners;
  return std::all_of(cases.begin(), cases.end(), [&](const ListedCase& listed) {
    const fs::path& path = naming_file(listed.files);
    return listed.list == List::test || owners.emplace(listed.files.name, path).first->second == path;
  });
}

/// With a folder per patient, the files have the same names, and the folders tell the cases apart.
void name_by_folders(std::vector<ListedCase>& cases) {
  if (names_are_distinct(cases)) return;
  std::set<fs::path> outer;
  for (const ListedCase& listed : cases) outer.insert(outer_volume(naming_file(listed.files)));
  // In one container for all, the groups are the folders.
  const auto folder_of = [&](const ListedCase& listed) {
    const fs::path& file = naming_file(listed.files);
    return fs::absolute(outer.size() == 1 ? file : outer_volume(file)).lexically_normal().parent_path();
  };
  const std::vector<ListedCase> by_files = cases;
  constexpr int kMostFolders = 4;
  for (const bool with_file : {false, true}) {
    for (int depth = 1; depth <= kMostFolders; ++depth) {
      for (size_t i = 0; i < cases.size(); ++i) {
        std::vector<std::string> parts(with_file ? 1 : 0, by_files[i].files.name);
        fs::path folder = folder_of(cases[i]);
        for (int up = 0; up < depth; ++up, folder = folder.parent_path())
          parts.insert(parts.begin(), folder.filename().string());
        cases[i].files.name = join(parts, "_");
      }
      if (names_are_distinct(cases)) return;
    }
  }
  cases = by_files;
}

}  // namespace

std::vector<ListedCase> read_data_list(const Json& json, const fs::path& file, Warnings& warnings) {
  std::vector<ListedCase> cases;
  for (const auto& [key, list] : kLists) {
    const Json entries = json.value(key, Json::array());
    if (list == List::training && !cases.empty()) continue;
    for (const Json& item : entries) {
      const Json label = item.is_object() && item.contains("image") ? item.value("label", Json()) : Json();
      const bool labelled = label.is_string() && label != "";
      if (labelled || (item.is_object() && std::string_view(key) == "training")) {
        cases.push_back(read_entry(item, list, file));
      } else if (list == List::validation && entries.is_array()) {
        warnings.add(fmt::format(
            "The list '{}' in {} has entries that are left out. Give each an \"image\" and a \"label\".", key,
            file.string()));
      }
    }
  }
  name_boxes_by_labels(cases);
  name_by_folders(cases);
  const Json named = json.value("dataset", Json());
  if (!named.is_object()) return cases;
  for (const auto& item : named.items()) {
    CaseFiles files{item.key(), {}, located(file, item.value().at("label"))};
    for (const Json& image : item.value().at("images")) files.images.push_back(located(file, image));
    cases.push_back({files});
  }
  return cases;
}

}  // namespace shardseg::data
