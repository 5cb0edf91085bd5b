#include "data/dataset/dataset.h"

#include <algorithm>

#include "core/fail.h"
#include "core/files.h"
#include "core/text.h"
#include "data/dataset/description.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

/// The entry of `folder` with the first of these names that it has, in any case of letters.
fs::path find_entry(const fs::path& folder, const std::vector<std::string>& names) {
  std::error_code error;
  for (const std::string& name : names) {
    if (fs::exists(folder / name, error)) return folder / name;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      if (lowercase(entry.path().filename().string()) == lowercase(name)) return entry.path();
    }
  }
  return {};
}

/// Lets scan1_image.tif find Scan1_mask.tif.
std::string loose_name(const std::string& name) {
  std::string loose = lowercase(name);
  for (const std::string tail :
       {"seg", "segmentation", "mask", "label", "labels", "gt", "image", "img", "raw"}) {
    if (loose.ends_with("_" + tail) || loose.ends_with("-" + tail)) {
      return loose.substr(0, loose.size() - tail.size() - 1);
    }
  }
  return loose;
}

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
                                    const std::string& ending) {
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
std::vector<CaseFiles> with_numbered_channels(const Description& description) {
  std::vector<CaseFiles> cases = description.listed;
  std::error_code error;
  for (CaseFiles& files : cases) {
    if (files.images.empty())
      files.problem = "dataset.json lists no image for '" + files.name + "'. Add one.";
    if (files.images.size() != 1 || fs::exists(files.images[0], error)) continue;
    const fs::path first =
        files.images[0].parent_path() / (files.name + "_0000" + io::volume_ending(files.images[0]));
    if (fs::exists(first, error)) files.images = find_cases(first, INT16_MAX)[0].images;
  }
  return cases;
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

}  // namespace

std::vector<fs::path> Dataset::files() const {
  std::vector<fs::path> paths;
  for (const CaseFiles& one : cases) {
    paths.insert(paths.end(), one.images.begin(), one.images.end());
    paths.push_back(one.label);
  }
  return paths;
}

Dataset find_dataset(const fs::path& folder, Problems& problems) {
  std::error_code error;
  if (!fs::is_directory(folder, error)) {
    refuse("The data set {} is not a folder that can be read. Check the path.", folder.string());
  }
  if (is_taken(folder / kUnfinishedDescription)) {
    refuse("{} is not complete. Run the synth command that began it again.", folder.string());
  }
  Dataset dataset{folder};
  Description description;
  const fs::path description_file = find_entry(folder, {"dataset.json"});
  try {
    if (!description_file.empty()) description = read_description(description_file);
  } catch (const InputError& problem) {
    problems.errors.emplace_back(problem.what());
  }
  dataset.labels = description.labels;
  dataset.channel_names = description.channel_names;

  const fs::path images = find_entry(folder, {"imagesTr", "images"});
  const fs::path labels = find_entry(folder, {"labelsTr", "labels", "masks"});
  if (description.listed.empty() && (images.empty() || labels.empty())) {
    if (!problems.errors.empty()) refuse("{}", problems.errors[0]);  // It may have said where the files are.
    refuse(
        "{} is no data set: it needs the folders imagesTr and labelsTr, or images and labels. "
        "See docs/data.md.",
        folder.string());
  }
  add_cases(dataset,
            description.listed.empty() ? pair_folders(images, labels, description.file_ending)
                                       : with_numbered_channels(description),
            problems);

  const fs::path held_images = find_entry(folder, {"imagesVal"});
  const fs::path held_labels = find_entry(folder, {"labelsVal"});
  if (!held_images.empty() && !held_labels.empty()) {
    const std::vector<CaseFiles> held = pair_folders(held_images, held_labels, description.file_ending);
    for (const CaseFiles& files : held) dataset.held_out.push_back(files.name);
    add_cases(dataset, held, problems);
  }
  if (dataset.cases.empty() && problems.errors.empty()) {
    refuse("{} holds no volume. docs/formats.md lists the endings.", images.string());
  }
  dataset.layout = description.decathlon ? "Decathlon" : "nnU-Net";
  if (description_file.empty()) dataset.layout = dataset.held_out.empty() ? "plain" : "membrain-seg";
  return dataset;
}

bool is_dataset_part(const fs::path& folder) {
  const auto is_part = [](const fs::path& path) {
    const std::string name = lowercase(path.filename().string());
    const auto names = [&](const std::string& stem) {
      return name == stem || name == stem + "tr" || name == stem + "ts" || name == stem + "val";
    };
    const fs::path above = path.parent_path();
    if (names("images")) return !find_entry(above, {"dataset.json", "labelsTr", "labels", "masks"}).empty();
    return (names("labels") || name == "masks") &&
           !find_entry(above, {"dataset.json", "imagesTr", "images"}).empty();
  };
  // Either the data set or the user's path may hold the link.
  return is_part(resolved(folder)) || is_part((fs::absolute(folder) / "").lexically_normal().parent_path());
}

void require_outside(const fs::path& dataset, const fs::path& folder, const char* setting) {
  const fs::path root = resolved(dataset);
  bool inside = resolved(folder) == root;
  for (fs::path above = resolved(folder); above.has_relative_path(); above = above.parent_path()) {
    inside = inside || (above.parent_path() == root && is_dataset_part(above));
  }
  if (inside)
    refuse("{} lies among the data set's files. Give {} a folder of its own.", folder.string(), setting);
}

std::optional<LabelSet> find_labels(const fs::path& folder) {
  const fs::path inner = (fs::absolute(folder) / "").lexically_normal().parent_path();
  for (const fs::path& candidate : {inner, inner.parent_path()}) {
    const fs::path file = find_entry(candidate, {"dataset.json"});
    if (!file.empty()) return read_description(file).labels;
  }
  return {};
}

}  // namespace shardseg::data
