#include "io/arrays/listing.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "io/fields.h"
#include "io/objects.h"

namespace shardseg::io {
namespace {

/// By the name under which each image is listed: the array that holds it.
std::map<std::string, std::string> images_among(const std::vector<ListedArray>& arrays) {
  size_t fewest_axes = 0;
  std::set<fs::path> pyramids;
  for (const ListedArray& array : arrays) {
    fewest_axes = std::max(fewest_axes, std::min<size_t>(array.axes, 3));
    if (fs::path(array.name).filename() == "s0") pyramids.insert(fs::path(array.name).parent_path());
  }
  // Beside other arrays, or beside "s01", these are more likely numbered samples.
  for (const ListedArray& array : arrays) {
    const fs::path name = array.name;
    if (array.axes >= fewest_axes && !pyramid_level(name.filename().string()))
      pyramids.erase(name.parent_path());
  }
  std::map<std::string, std::string> images;
  for (const ListedArray& array : arrays) {
    const fs::path name = array.name;
    if (array.axes < fewest_axes || array.axes == 0) continue;
    if (!pyramids.contains(name.parent_path())) {
      images[array.name] = array.name;
    } else if (name.filename() == "s0") {
      images[name.has_parent_path() ? name.parent_path().string() : array.name] = array.name;
    }
  }
  return images;
}

}  // namespace

std::optional<size_t> pyramid_level(const std::string& name) {
  const int64_t level = name.starts_with('s') ? parse_integer(name.substr(1)).value_or(-1) : -1;
  return level >= 0 && name == "s" + std::to_string(level) ? std::optional<size_t>(level) : std::nullopt;
}

std::vector<std::string> image_names(const std::vector<ListedArray>& arrays) {
  std::vector<std::string> names;
  for (const auto& image : images_among(arrays)) names.push_back(image.first);
  return names;
}

std::string choose_array(const fs::path& group, const std::vector<ListedArray>& arrays) {
  constexpr size_t kMostShown = 8;
  const std::map<std::string, std::string> images = images_among(arrays);
  std::vector<std::string> names;
  std::vector<std::string> obvious;
  for (const auto& image : images) {
    // An OME-Zarr image keeps its labels inside itself.
    const size_t labels = image.first.rfind("/labels/");
    if (labels != std::string::npos && images.contains(image.first.substr(0, labels))) continue;
    names.push_back(image.first);
    const std::string last = lowercase(fs::path(image.first).filename().string());
    if (last == "image" || last == "raw") obvious.push_back(image.first);
  }
  if (names.empty() && is_url(group))
    refuse("{} shows no array. Name one, as in {}.", group.string(), (group / "volumes/raw").string());
  if (names.empty())
    refuse("{} holds no array of numbers. Check the path, or copy it again.", group.string());
  if (names.size() == 1) return images.at(names[0]);
  if (obvious.size() == 1) return images.at(obvious[0]);
  const size_t count = names.size();
  if (count > kMostShown) {
    names.resize(kMostShown);
    names.emplace_back("and more");
  }
  refuse("{} holds {} arrays: {}. Name one, such as {}.", group.string(), count, join(names),
         (group / names[0]).string());
}

void walk_groups(const fs::path& root,
                 const std::function<bool(const fs::path&, const std::string&)>& visit) {
  std::set<fs::path> seen;  // Links may lead in a circle.
  std::vector<fs::path> waiting{""};
  while (!waiting.empty()) {
    const fs::path name = std::move(waiting.back());
    waiting.pop_back();
    const fs::path folder = name.empty() ? root : root / name;
    if (!visit(folder, name.string()) || !seen.insert(resolved(folder)).second) continue;
    for (const fs::path& child : folders_in(folder)) waiting.push_back(name / child.filename());
  }
}

}  // namespace shardseg::io
