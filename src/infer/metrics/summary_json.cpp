#include <map>

#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "infer/metrics/statistics.h"

namespace shardseg::infer {
namespace {

constexpr int kFormatVersion = 1;

constexpr size_t kValuesPerScore = 12;

/// Growing an object copies all that it holds.
Json object_for(size_t members) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(members);
  return object;
}

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

std::optional<double> number_in(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<double>());
}

/// Each key with the last structure that has it, in the order of the structures. Two regions may share one.
using Keys = std::vector<std::pair<std::string, size_t>>;

Keys keys_of(const std::vector<Structure>& structures) {
  Keys keys;
  std::map<std::string, size_t> places;
  for (size_t s = 0; s < structures.size(); ++s) {
    const auto [place, is_new] = places.try_emplace(structures[s].key(), keys.size());
    if (is_new) keys.emplace_back(place->first, s);
    keys[place->second].second = s;
  }
  return keys;
}

Json instances_json(const InstanceScore& score) {
  Json entry;
  for (const InstanceMetric& metric : instance_metrics()) entry[metric.key] = or_null(metric.of(score));
  entry.update({{"TP", score.matched},
                {"n_pred", score.predicted},
                {"n_ref", score.expected},
                {"MatchedIoU", score.matched_iou}});
  return entry;
}

InstanceScore instances_from(const Json& entry) {
  return {entry.at("TP"),
          entry.at("n_pred"),
          entry.at("n_ref"),
          entry.at("MatchedIoU"),
          number_in(entry.at("AdaptedRandError")),
          number_in(entry.at("SplitVoI")),
          number_in(entry.at("MergeVoI"))};
}

Json case_json(const CaseScores& scored, const Keys& keys, const std::vector<Metric>& listed) {
  Json scores = object_for(keys.size());
  for (const auto& [key, s] : keys) {
    const Score& score = scored.scores[s];
    Json& entry = add_member(scores, key, object_for(kValuesPerScore));
    for (const Metric& metric : listed) entry[metric.key] = or_null(metric.of(score));
    entry["TP"] = score.true_positive;
    entry["FP"] = score.false_positive;
    entry["FN"] = score.false_negative;
    entry["TN"] = score.true_negative;
    entry["n_pred"] = score.predicted();
    entry["n_ref"] = score.expected();
  }
  Json entry{{"case", scored.name},
             {"prediction_file", scored.prediction.string()},
             {"reference_file", scored.truth.string()},
             {"unit", scored.unit},
             {"voxels", scored.voxels},
             {"tolerance", scored.tolerance},
             {"metrics", std::move(scores)}};
  if (scored.instances) entry["instances"] = instances_json(*scored.instances);
  if (scored.region) entry["region"] = {{"first", scored.region->low}, {"end", scored.region->high}};
  return entry;
}

CaseScores case_from(const Json& entry, const std::vector<Structure>& structures) {
  const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
  CaseScores scored{text("case"), text("prediction_file"), text("reference_file"), text("unit"),
                    entry.at("voxels").get<int64_t>()};
  if (entry.contains("region"))
    scored.region = {entry["region"].at("first").get<Int3>(), entry["region"].at("end").get<Int3>()};
  if (entry.contains("instances")) scored.instances = instances_from(entry["instances"]);
  std::map<std::string, const Json*> by_key;
  for (const auto& item : entry.at("metrics").items()) by_key[item.key()] = &item.value();
  for (const Structure& structure : structures) {
    const auto found = by_key.find(structure.key());
    const Json& score = found != by_key.end() ? *found->second : entry.at("metrics").at(structure.key());
    const auto count = [&](const char* key) { return score.at(key).get<int64_t>(); };
    scored.scores.push_back({count("TP"), count("FP"), count("FN"), count("TN"), number_in(score.at("HD95")),
                             number_in(score.at("SurfaceDice")),
                             number_in(score.value("SkeletonDice", Json()))});
  }
  return scored;
}

}  // namespace

std::string summary_json(const Summary& summary) {
  Json foreground;
  const std::vector<Metric> listed = metrics_of(summary);
  for (const Metric& metric : listed) foreground[metric.key] = or_null(foreground_mean(summary, metric));

  const Keys keys = keys_of(summary.structures);
  Json labels = object_for(keys.size());
  Json means = object_for(keys.size());
  Json deviations = object_for(keys.size());
  for (const auto& [key, s] : keys) {
    const Structure& structure = summary.structures[s];
    add_member(labels, key, {{"name", structure.name}, {"values", structure.values}});
    Json& mean = add_member(means, key);
    Json& deviation = add_member(deviations, key);
    for (const Metric& metric : listed) {
      const Spread spread = spread_of(summary, s, metric);
      mean[metric.key] = or_null(spread.mean);
      deviation[metric.key] = or_null(spread.deviation);
    }
    const Presence presence = presence_of(summary, s);
    mean["cases"] = presence.cases;
    mean["missed"] = presence.missed;
    mean["spurious"] = presence.spurious;
  }
  Json cases = Json::array();
  for (const CaseScores& scored : summary.cases) cases.push_back(case_json(scored, keys, listed));
  Json document{{"version", kFormatVersion},
                {"foreground_mean", foreground},
                {"mean", std::move(means)},
                {"std", std::move(deviations)},
                {"tolerance", summary.tolerances().second},
                {"labels", std::move(labels)},
                {"metric_per_case", std::move(cases)}};
  for (const InstanceMetric& metric : instance_metrics()) {
    if (summary.has_instances()) document["instances"][metric.key] = or_null(spread_of(summary, metric).mean);
  }
  return dump_json(document, 2) + "\n";
}

Summary parse_summary(const std::string& json, const std::string& origin) {
  const Json document = parse_json(json, origin);
  try {
    if (document.at("version") != kFormatVersion) {
      refuse("{} has version {}, and this shardseg reads version {}. Upgrade shardseg.", origin,
             dump_json(document.at("version")), kFormatVersion);
    }
    Summary summary{.has_skeletons = document.at("foreground_mean").contains("SkeletonDice")};
    for (const Json& label : document.at("labels")) {
      summary.structures.push_back(
          {label.at("name").get<std::string>(), label.at("values").get<std::vector<int64_t>>()});
    }
    for (const Json& entry : document.at("metric_per_case")) {
      summary.cases.push_back(case_from(entry, summary.structures));
      summary.cases.back().tolerance = entry.value("tolerance", document.at("tolerance").get<double>());
    }
    return summary;
  } catch (const Json::exception& error) {
    refuse("{} is no summary of shardseg's: {}. Write it again with shardseg evaluate.", origin,
           error.what());
  }
}

void write_summary(const fs::path& file, const Summary& summary) { write_file(file, summary_json(summary)); }

Summary read_summary(const fs::path& file) { return parse_summary(read_file(file), file.string()); }

}  // namespace shardseg::infer
