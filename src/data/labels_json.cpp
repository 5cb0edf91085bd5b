// The labels as a model stores them.

#include "core/fail.h"
#include "core/json.h"
#include "data/labels.h"

namespace shardseg::data {
namespace {

LabelSet read_labels(const Json& json) {
  if (json.value("instances", false)) {
    const Json ignored = json.value("ignored_id", Json());
    return labels_of_instances(ignored.is_null() ? std::nullopt : std::optional(ignored.get<int64_t>()));
  }
  LabelSet labels;
  json.at("values").get_to(labels.values);
  json.at("names").get_to(labels.names);
  if (labels.values.size() < 2 || labels.values.size() > kMostClasses)
    fail("there must be 2 to {} values", kMostClasses);
  if (labels.names.size() != labels.values.size()) fail("each value needs a name");
  if (!json.value("ignore", Json()).is_null()) labels.ignore = json["ignore"].get<int64_t>();
  if (!json.value("threshold", Json()).is_null()) labels.threshold = json["threshold"].get<double>();
  if (labels.threshold && labels.classes() != 2) fail("a threshold needs two values");
  const auto is_class = [&](int number) { return number >= 0 && number < labels.classes(); };
  for (const Json& item : json.value("regions", Json::array())) {
    const Region region{item.at("name"), item.at("classes"), item.at("paints")};
    if (!is_class(region.paints) || !std::all_of(region.classes.begin(), region.classes.end(), is_class)) {
      fail("a region names a class that does not exist");
    }
    labels.regions.push_back(region);
  }
  return labels;
}

}  // namespace

Json labels_to_json(const LabelSet& labels) {
  Json json{{"values", labels.values}, {"names", labels.names}};
  if (labels.ignore) json["ignore"] = *labels.ignore;
  if (labels.threshold) json["threshold"] = *labels.threshold;
  if (labels.instances) json["instances"] = true;
  if (labels.ignored_id) json["ignored_id"] = *labels.ignored_id;
  for (const Region& region : labels.regions) {
    json["regions"].push_back(
        {{"name", region.name}, {"classes", region.classes}, {"paints", region.paints}});
  }
  return json;
}

LabelSet labels_from_json(const Json& json, const std::string& origin) {
  try {
    return read_labels(json);
  } catch (const std::exception& error) {
    refuse("The labels in {} are damaged: {}. Copy or export the file again.", origin, error.what());
  }
}

}  // namespace shardseg::data
