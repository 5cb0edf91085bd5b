#include "data/dataset/dataset.h"

#include <algorithm>

#include "core/fail.h"
#include "core/files.h"
#include "core/text.h"
#include "data/dataset/description.h"
#include "data/dataset/members.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/url.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

VolumeList list_with_ending(const fs::path& folder, const std::string& ending) {
  VolumeList volumes = list_volumes(folder);
  const auto differs = [&](const fs::path& path) {
    return lowercase(io::volume_ending(path)) != lowercase(ending);
  };
  for (auto& volume : volumes) {
    if (!std::all_of(volume.second.begin(), volume.second.end(), differs))
      std::erase_if(volume.second, differs);
  }
  return volumes;
}

std::vector<CaseFiles> pair_folders(const fs::path& image_folder, const fs::path& label_folder,
                                    const std::string& ending, Warnings& warnings) {
  for (const fs::path& folder : {image_folder, label_folder}) note_skipped(folder, warnings);
  VolumeList labels = list_with_ending(label_folder, ending);
  std::vector<CaseFiles> cases = group_channels(list_with_ending(image_folder, ending), labels);
  const auto give_label = [&](CaseFiles& files, VolumeList::iterator found) {
    if (found == labels.end()) return;
    files.label = found->second[0];
    if (found->second.size() > 1) {
      files.problem = fmt::format("{} and {} both label the case '{}'. Remove one.", files.label.string(),
                                  found->second[1].string(), files.name);
    }
    labels.erase(found);
  };
  for (CaseFiles& files : cases) give_label(files, labels.find(files.name));
  std::multimap<std::string, std::string> loose;
  for (const auto& label : labels) loose.emplace(loose_name(label.first), label.first);
  for (CaseFiles& files : cases) {
    const std::string name = loose_name(files.name);
    if (files.label.empty() && loose.count(name) == 1)
      give_label(files, labels.find(loose.find(name)->second));
    if (files.label.empty()) {
      files.problem = fmt::format("{} has no label named '{}' in {}. Add one, or move the image away.",
                                  files.images[0].string(), files.name, label_folder.string());
    }
  }
  for (const auto& label : labels) {
    cases.push_back({label.first,
                     {},
                     label.second[0],
                     fmt::format("{} has no image named '{}' in {}. Add one, or move the label away.",
                                 label.second[0].string(), label.first, image_folder.string())});
  }
  return cases;
}

/// nnU-Net v1 lists <case>.nii.gz, and stores <case>_0000.nii.gz.
CaseFiles with_numbered_channels(CaseFiles files, const fs::path& list) {
  if (files.images.empty())
    files.problem = fmt::format("{} lists no image for '{}'. Add one.", list.string(), files.name);
  std::error_code error;
  if (files.images.size() != 1 || fs::exists(files.images[0], error)) return files;
  const fs::path& listed = files.images[0];
  const fs::path first = listed.parent_path() / (volume_name(listed) + "_0000" + io::volume_ending(listed));
  if (fs::exists(first, error)) files.images = with_sibling_channels(first, INT16_MAX).images;
  return files;
}

void add_cases(Dataset& dataset, std::vector<CaseFiles> cases, Problems& problems) {
  std::move(dataset.cases.begin(), dataset.cases.end(), std::back_inserter(cases));
  std::stable_sort(cases.begin(), cases.end(), [](auto& a, auto& b) { return a.name < b.name; });
  dataset.cases.clear();
  for (CaseFiles& files : cases) {
    // Predictions are named after their cases.
    if (files.problem.empty() && files.name.find_first_of(std::string("/\0", 2)) != std::string::npos) {
      files.problem = fmt::format(
          "The case '{}' has a name that no file can have. Rename it in dataset.json.", files.name);
    }
    if (files.problem.empty() && !dataset.cases.empty() && dataset.cases.back().name == files.name) {
      files.problem = fmt::format("{} and {} are both the case '{}'. Remove or rename one.",
                                  files.label.string(), dataset.cases.back().label.string(), files.name);
    }
    if (files.problem.empty()) {
      dataset.cases.push_back(std::move(files));
    } else {
      problems.errors.push_back(files.problem);
    }
  }
}

/// Tries the layouts in turn.
struct Finder {
  void add(std::vector<CaseFiles> cases) {
    for (CaseFiles& files : cases) keys_served |= enter_containers(files, config);
    add_cases(dataset, std::move(cases), problems);
  }

  void take_one_volume() {
    const Source& source = dataset.source;
    CaseFiles files{case_name(source.images[0]), source.images, source.label};
    if (source.label.empty()) {
      const bool holds_more = io::is_container(source.images[0]) && Members(source.images[0]).size() > 1;
      if (!holds_more) refuse("--image needs its labels. Add --label.");
      files.label = source.images[0];
    }
    for (const fs::path& image : source.images) {
      if (!io::is_url(image) && !is_taken(outer_volume(image)))
        refuse("{} does not exist. Check the path.", image.string());
    }
    dataset.folder = files.label;
    dataset.layout = "one-volume";
    dataset.image_key = config.image_key;
    add(cases_by_labels(files));
  }

  /// A folder of label volumes makes a case of each.
  static std::vector<CaseFiles> cases_by_labels(const CaseFiles& files) {
    std::error_code error;
    const fs::path& folder = files.label;
    const bool is_plain = fs::is_directory(folder, error) && io::volume_ending(folder).empty() &&
                          !io::inside_container(folder) && !io::is_container(folder) &&
                          !io::is_zarr_image(folder) && !io::is_slice_folder(folder);
    std::vector<CaseFiles> cases;
    for (const auto& [name, paths] : is_plain ? list_volumes(folder) : VolumeList()) {
      for (const fs::path& label : paths) cases.push_back({name, files.images, label});
    }
    return cases.empty() ? std::vector{files} : cases;
  }

  void take_lists(const Description& description) {
    std::map<std::string, const CaseFiles*> training;
    for (const ListedCase& listed : description.listed) {
      if (listed.list == ListedCase::List::training) training.emplace(listed.files.name, &listed.files);
    }
    std::vector<CaseFiles> cases;
    for (const ListedCase& listed : description.listed) {
      CaseFiles files = with_numbered_channels(listed.files, description.file);
      const bool splits = rules == Rules::present;
      if (listed.list == ListedCase::List::training) {
        if (listed.fold && splits) dataset.folds[files.name] = *listed.fold;
        cases.push_back(std::move(files));
      } else if (listed.list == ListedCase::List::test) {
        dataset.test_cases.push_back(std::move(files));
      } else if (splits) {
        dataset.held_out.push_back(files.name);
        dataset.held_out_origin = "the validation list of " + description.file.string();
        const bool known = training.contains(files.name) ||
                           std::binary_search(dataset.cases.begin(), dataset.cases.end(), files,
                                              [](auto& a, auto& b) { return a.name < b.name; });
        if (!known) cases.push_back(std::move(files));
      }
    }
    dataset.list_file = description.file;
    add(std::move(cases));
  }

  /// Each of `holders` has a case's image and labels, and all must have the same members for channels.
  void take_holders(const std::vector<Members>& holders, const char* layout) {
    std::vector<CaseFiles> cases;
    std::vector<std::string> unclear;
    std::string label_key;
    for (const Members& members : holders) {
      CaseFiles& files = cases.emplace_back(members.as_case(config));
      if (!files.problem.empty()) {
        unclear.push_back(files.problem);
        continue;
      }
      const std::string key = members.key_of(files.images);
      if (label_key.empty()) {
        dataset.image_key = key;
        label_key = members.key_of({files.label});
      }
      if (key != dataset.image_key && (key + dataset.image_key).find(',') != std::string::npos) {
        files.problem = fmt::format(
            "The case '{}' has the images {}, but the first has {}. Name them alike, or choose with "
            "data.image_key.",
            files.name, key, dataset.image_key);
      }
    }
    if (unclear.size() == holders.size()) refuse("{}", unclear[0]);
    const std::vector<std::string> channels = io::split(dataset.image_key, ",");
    if (dataset.channel_names.empty() && channels.size() > 1) dataset.channel_names = channels;
    dataset.layout = layout;
    dataset.members = fmt::format("Images: {}. Labels: {}.",
                                  channels.empty() ? "the container's own" : join(channels), label_key);
    keys_served = true;
    add_cases(dataset, std::move(cases), problems);
  }

  /// Containers, or a folder per patient, or else one case in the folder itself.
  bool take_members() {
    std::vector<Members> containers;
    std::vector<Members> patients;
    std::vector<std::string> unreadable;
    std::vector<std::string> loose;
    for (const fs::path& path : io::list_folder(dataset.folder)) {
      if (is_taken(path / "run.json") || is_taken(path / ".shardseg")) continue;
      try {
        const bool is_container = io::is_container(path);
        if (!is_container && io::is_slice_folder(path)) continue;
        Members members(path);
        if (members.size() > 0) (is_container ? containers : patients).push_back(std::move(members));
        if (!is_container && !io::volume_ending(path).empty()) loose.push_back(path.string());
      } catch (const InputError& error) {
        unreadable.emplace_back(error.what());
      }
    }
    const auto holds_both = [](const Members& members) { return members.size() > 1; };
    const auto has_label = [&](const Members& members) {
      return members.size() > 1 && members.has_label(config.label_key);
    };
    if (std::any_of(containers.begin(), containers.end(), holds_both)) {
      take_holders(containers, "container");
      note_skipped(dataset.folder, problems.warnings);
    } else if (std::any_of(patients.begin(), patients.end(), has_label)) {
      take_holders(patients, "folder-per-patient");
    } else if (!unreadable.empty()) {
      refuse("{}", unreadable[0]);
    } else {
      const Members own(dataset.folder);
      if (!has_label(own) || (own.size() > 2 && config.image_key.empty())) return false;
      take_holders({own}, "one-volume");
      return true;
    }
    problems.errors.insert(problems.errors.end(), unreadable.begin(), unreadable.end());
    if (loose.empty()) return true;
    problems.warnings.add(
        fmt::format("These volumes are part of no case of the {} layout, and are skipped: {}.",
                    dataset.layout, some_of(loose)));
    return true;
  }

  void take_held_out_folders(const std::string& ending) {
    const fs::path images = find_entry(dataset.folder, {"imagesVal"});
    const fs::path labels = find_entry(dataset.folder, {"labelsVal"});
    if (images.empty() != labels.empty()) {
      problems.warnings.add(fmt::format("{} is not used, since {} is missing. Add that to validate on it.",
                                        (images.empty() ? labels : images).string(),
                                        images.empty() ? "imagesVal" : "labelsVal"));
    }
    if (images.empty() || labels.empty() || !dataset.held_out.empty()) return;
    const std::vector<CaseFiles> held = pair_folders(images, labels, ending, problems.warnings);
    for (const CaseFiles& files : held) dataset.held_out.push_back(files.name);
    dataset.held_out_origin = "imagesVal";
    add(held);
  }

  bool has_scaffold_folders() const {
    return is_taken(dataset.folder / "volumes/training") && is_taken(dataset.folder / "masks/training");
  }

  void take_scaffold_folders() {
    for (const std::string part : {"training", "validation"}) {
      const fs::path images = dataset.folder / "volumes" / part;
      if (!is_taken(images)) continue;
      const std::vector<CaseFiles> cases =
          pair_folders(images, dataset.folder / "masks" / part, "", problems.warnings);
      for (const CaseFiles& files : cases) {
        if (files.name.ends_with("_shard000001")) {
          refuse("{} holds its volumes in pieces, such as '{}'. Generate them with one shard each.",
                 images.string(), files.name);
        }
        if (part == "validation") dataset.held_out.push_back(files.name);
      }
      add(cases);
    }
    dataset.held_out_origin = "volumes/validation";
    dataset.layout = "ScaFFold";
  }

  void take_folder() {
    Description description;
    try {
      description = find_description(dataset.source.dataset, problems.warnings, rules == Rules::present);
    } catch (const InputError& problem) {
      if (dataset.folder != dataset.source.dataset) throw;
      problems.errors.emplace_back(problem.what());
    }
    dataset.labels = description.labels;
    dataset.channel_names = description.channel_names;
    dataset.image_key = config.image_key;

    const fs::path images = find_entry(dataset.folder, {"imagesTr", "images"});
    const fs::path labels = find_entry(dataset.folder, {"labelsTr", "labels", "masks"});
    const bool is_own = lowercase(description.file.filename().string()) == "dataset.json";
    if (lists_training(description)) {
      dataset.layout = description.decathlon                          ? "Decathlon"
                       : is_own && !description.channel_names.empty() ? "nnU-Net"
                                                                      : "data-list";
    } else if (!is_own && !description.file.empty()) {
      refuse(R"({} lists no case. Write it as {{"training": [{{"image": "a.nii", "label": "b.nii"}}]}}.)",
             description.file.string());
    } else if (!images.empty() && !labels.empty()) {
      add(pair_folders(images, labels, description.file_ending, problems.warnings));
    } else if (has_scaffold_folders()) {
      take_scaffold_folders();
    } else if (!problems.errors.empty()) {
      refuse("{}", problems.errors[0]);  // It may have said where the files are.
    } else if (!take_members()) {
      refuse(
          "{} is no data set: it needs the folders imagesTr and labelsTr, or images and labels, or another "
          "layout of docs/data.md. For one volume, give --image and --label instead.{}",
          dataset.folder.string(),
          problems.warnings.lines().empty() ? "" : " " + problems.warnings.lines()[0]);
    }
    take_lists(description);
    take_held_out_folders(description.file_ending);
    if (dataset.cases.empty() && problems.errors.empty()) {
      refuse("{} holds no volume. docs/formats.md lists the endings.",
             (images.empty() ? dataset.folder : images).string());
    }
    if (dataset.layout.empty()) {
      dataset.layout = description.decathlon ? "Decathlon" : "nnU-Net";
      if (description.file.empty()) dataset.layout = dataset.held_out.empty() ? "plain" : "membrain-seg";
    }
    note_what_is_left(description);
  }

  void note_what_is_left(const Description& description) {
    const auto found = std::ssize(dataset.cases);
    if (problems.errors.empty() && description.training_cases > found) {
      problems.warnings.add(
          fmt::format("{} has a numTraining of {}, but there are {} case(s). Add the missing ones, or "
                      "correct the number.",
                      description.file.string(), *description.training_cases, found));
    }
    if (is_taken(dataset.folder / "splits_final.json")) {
      dataset.splits_file = dataset.folder / "splits_final.json";
    } else if (is_taken(dataset.folder / "splits_final.pkl") && config.splits.empty()) {
      problems.warnings.add(
          fmt::format("{} is a pickle, and is not used. Save its folds as splits_final.json.",
                      (dataset.folder / "splits_final.pkl").string()));
    }
  }

  const DataConfig& config;
  Problems& problems;
  Rules rules;
  Dataset dataset;
  bool keys_served = false;
};

}  // namespace

std::vector<fs::path> Dataset::files() const {
  std::vector<fs::path> paths;
  for (const CaseFiles& one : cases) {
    paths.insert(paths.end(), one.images.begin(), one.images.end());
    paths.push_back(one.label);
  }
  return paths;
}

Dataset find_dataset(const Source& source, const DataConfig& config, Problems& problems, Rules rules) {
  if (!source.given()) refuse("Give a data set, or else --image and --label.");
  const fs::path& path = source.dataset;
  Finder finder{config, problems, rules, {source, path}};
  std::error_code error;
  const bool is_list = lowercase(path.extension().string()) == ".json" && io::is_file(path);
  // A Zarr group may as well hold the folders images and labels, each with many cases.
  const auto is_one_container = [&] {
    return io::is_container(path) && !io::volume_ending(path).empty() &&
           find_entry(path, {"imagesTr", "images", "dataset.json"}).empty();
  };
  if (!source.arrays.empty()) {
    finder.dataset.folder = "the list of arrays";
    finder.dataset.layout = "arrays";
    add_cases(finder.dataset, source.arrays, problems);
  } else if (!source.images.empty()) {
    finder.take_one_volume();
  } else if (io::is_url(path) || is_one_container()) {
    finder.take_holders({Members(path)}, "one-volume");
  } else if (!is_list && !fs::is_directory(path, error)) {
    refuse("The data set {} is not a folder that can be read. {}", path.string(),
           io::is_file(path) ? "For one volume, give --image and --label instead." : "Check the path.");
  } else if (is_taken(path / kUnfinishedDescription)) {
    refuse("{} is not complete. Run the synth command that began it again.", path.string());
  } else {
    if (is_list) finder.dataset.folder = path.has_parent_path() ? path.parent_path() : ".";
    finder.take_folder();
  }
  if (!finder.keys_served && !(config.image_key + config.label_key).empty()) {
    problems.warnings.add(
        "data.image_key and data.label_key choose within containers and patients' folders, and this data has "
        "none. Leave them out.");
  }
  return std::move(finder.dataset);
}

std::optional<LabelSet> find_labels(const fs::path& folder) {
  const fs::path inner = spelt_out(folder);
  for (const fs::path& candidate : {inner, inner.parent_path()}) {
    const fs::path file = find_entry(candidate, {"dataset.json"});
    Warnings ignored;
    if (!file.empty()) return read_description(file, ignored).labels;
  }
  return {};
}

}  // namespace shardseg::data
