#include "data/dataset/held_cases.h"

#include "core/fail.h"

namespace shardseg::data {

HeldCases::HeldCases(const std::vector<LabelledArray>& arrays) {
  for (const LabelledArray& pair : arrays) {
    const std::string name = pair.name.empty() ? fmt::format("case_{:03}", cases_.size()) : pair.name;
    if (name.find_first_of(std::string("/\0", 2)) != std::string::npos || name.starts_with('.'))
      refuse("The case '{}' has a name that its prediction's file cannot have. Rename it.", name);
    Array labels = pair.labels;
    if (!labels.spacing) labels.spacing = pair.image.spacing;
    if (!labels.direction) labels.direction = pair.image.direction;
    const std::filesystem::path image = held_.emplace_back(pair.image, name + "/image").path();
    cases_.push_back({name, {image}, held_.emplace_back(labels, name + "/labels").path()});
  }
}

Source HeldCases::source_or(Source files) const {
  if (!cases_.empty() && files.given()) refuse("Arrays take the place of a data set. Give only one of them.");
  files.arrays = cases_;
  return files;
}

}  // namespace shardseg::data
