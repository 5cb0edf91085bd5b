#include "data/dataset/source.h"

#include "core/fail.h"
#include "core/files.h"
#include "core/text.h"
#include "data/dataset/description.h"
#include "io/folders.h"
#include "io/url.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

/// The volumes that are named one by one, and so may lie anywhere.
std::vector<fs::path> named_volumes(const Source& source) {
  std::vector<fs::path> volumes = source.images;
  if (!source.label.empty()) volumes.push_back(source.label);
  if (source.dataset.empty()) return volumes;
  if (!io::volume_ending(source.dataset).empty()) return {source.dataset};
  try {
    Warnings ignored;
    for (const ListedCase& listed : find_description(source.dataset, ignored).listed) {
      volumes.insert(volumes.end(), listed.files.images.begin(), listed.files.images.end());
      volumes.push_back(listed.files.label);
    }
  } catch (const InputError&) {
    // Opening the data set will say so.
  }
  return volumes;
}

/// A container, or a patient's folder. A run has volumes only in folders of its own.
bool holds_a_case(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_directory(folder, error) || is_taken(folder / "run.json")) return false;
  return !io::volume_ending(folder).empty() || list_volumes(folder).size() > 1;
}

}  // namespace

Source::Source(const fs::path& dataset, std::vector<fs::path> images, const fs::path& label)
    : dataset(io::without_secrets(dataset)), images(std::move(images)), label(io::without_secrets(label)) {
  for (fs::path& image : this->images) image = io::without_secrets(image);
  if (!this->dataset.empty() && !(this->images.empty() && this->label.empty()))
    refuse("--image and --label take the place of a data set. Give either those or the data set.");
  if (this->images.empty() && !this->label.empty()) refuse("--label needs its image. Add --image.");
}

std::string Source::words() const {
  if (images.empty()) return shell_word(dataset.string());
  std::vector<std::string> all;
  for (const fs::path& image : images) all.push_back("--image " + shell_word(image.string()));
  if (!label.empty()) all.push_back("--label " + shell_word(label.string()));
  return join(all, " ");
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
  return is_part(resolved(folder)) || is_part(spelt_out(folder));
}

void require_outside(const Source& source, const fs::path& folder, const char* setting) {
  const fs::path target = resolved(folder);
  bool inside = false;
  if (!source.dataset.empty()) {
    const fs::path given = resolved(source.dataset);
    const fs::path root = io::is_file(given) ? given.parent_path() : given;
    const bool by_folders = !find_entry(root, {"imagesTr", "images"}).empty();
    inside = target == root;
    for (fs::path above = target; above.has_relative_path(); above = above.parent_path()) {
      if (above.parent_path() != root) continue;
      inside = inside || is_dataset_part(above) || (!by_folders && root == given && holds_a_case(above));
    }
  }
  for (const fs::path& volume : named_volumes(source)) {
    const std::optional<io::InnerPath> inner = io::inside_container(volume);
    const fs::path stored = resolved(inner ? inner->container : volume);
    inside = inside || lies_in(target, stored) || target == stored.parent_path();
  }
  if (inside)
    refuse("{} lies among the data set's files. Give {} a folder of its own.", folder.string(), setting);
}

}  // namespace shardseg::data
