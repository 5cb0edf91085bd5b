#include "train/run/resume.h"

#include <fmt/ranges.h>

#include "core/config/keys.h"
#include "core/fail.h"
#include "core/json.h"
#include "data/preprocess/preprocessing.h"

namespace shardseg::training {
namespace {

bool starts_with_any(const std::string& key, std::initializer_list<const char*> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return key.starts_with(prefix); });
}

bool belongs_to_the_job(const std::string& key) {
  return starts_with_any(
      key, {"device", "cpu.", "cuda.", "parallel.", "train.recompute", "train.keep_inputs", "data.cache"});
}

bool is_fixed(const std::string& key) {
  return key != "model.init" && starts_with_any(key, {"model.", "data.task", "loss.kind", "optimizer.kind"});
}

/// An effect's own key is short for its probability.
bool is_asked_for(const Config& config, const std::string& key) {
  return config.is_given(key) ||
         (key.ends_with(".probability") && config.is_given(key.substr(0, key.rfind('.'))));
}

std::string labels_text(const data::LabelSet& labels) {
  constexpr size_t kShown = 12;
  const auto end = labels.values.begin() + static_cast<ptrdiff_t>(std::min(labels.values.size(), kShown));
  return fmt::format("{} classes (the labels {}{}){}", labels.classes(),
                     fmt::join(labels.values.begin(), end, ", "), end == labels.values.end() ? "" : ", ...",
                     labels.regions.empty() ? "" : fmt::format(" in {} regions", labels.regions.size()));
}

}  // namespace

std::string asked_json(const Config& asked) {
  Config mine = asked;
  const Keys keys(mine);
  Json document{{"version", parse_json(asked.to_json(), "A config")["version"]}};
  for (const Key& key : keys.all()) {
    const Json value = key.write();
    if (value.is_null() || !is_asked_for(asked, key.name)) continue;
    std::string pointer = "/" + key.name;
    std::replace(pointer.begin(), pointer.end(), '.', '/');
    document[Json::json_pointer(pointer)] = value;
  }
  return dump_json(document, 2) + "\n";
}

void Continuation::require_same_task(const data::TrainingData& data) const {
  constexpr const char* kRemedy = "Resume on the earlier data, or start a new run with model.init.";
  const int64_t channels = std::ssize(data::Preprocessing::from_json(preprocessing).channels);
  if (channels > 0 && channels != data.channels()) {
    refuse("This run was trained on {} channel(s), and the data set now has {}. {}", channels,
           data.channels(), kRemedy);
  }
  if (labels.empty()) return;
  const data::LabelSet before = data::labels_from_json(parse_json(labels, "run.json"), "run.json");
  const data::LabelSet& now = data.labels();
  const auto same_region = [](const data::Region& a, const data::Region& b) {
    return a.classes == b.classes;
  };
  if (before.values != now.values) {
    refuse("This run was trained on {}, and the data set now has {}. {}", labels_text(before),
           labels_text(now), kRemedy);
  }
  if (!std::equal(before.regions.begin(), before.regions.end(), now.regions.begin(), now.regions.end(),
                  same_region)) {
    refuse("The data set's regions have changed since this run was trained. {}", kRemedy);
  }
}

Config resumed_config(const Config& requested, const std::string& stored_json, bool has_weights) {
  Config stored;
  stored.merge(stored_json, "The run's config");
  Config wanted = requested;
  Config result = stored;
  const Keys stored_keys(stored);
  const Keys wanted_keys(wanted);
  const Keys result_keys(result);
  for (size_t i = 0; i < result_keys.all().size(); ++i) {
    const Key& key = result_keys.all()[i];
    const Json before = stored_keys.all()[i].write();
    const Json now = wanted_keys.all()[i].write();
    const bool chosen = is_asked_for(requested, key.name) && now != "auto" && !now.is_null();
    if (chosen && is_fixed(key.name) && now != before && (has_weights || stored.is_given(key.name))) {
      refuse(
          "This run has {} = {}, and cannot resume with {}. Leave the key as it was, or start a new run with "
          "model.init or --overwrite.",
          key.name, dump_json(before), dump_json(now));
    }
    if (!chosen && !belongs_to_the_job(key.name)) continue;
    if (key.leave_to_planner && now == "auto") {
      key.leave_to_planner();
    } else {
      key.read(now);
    }
    if (chosen) {
      result.given.insert(key.name);
    } else {
      result.given.erase(key.name);
    }
  }
  return result;
}

}  // namespace shardseg::training
