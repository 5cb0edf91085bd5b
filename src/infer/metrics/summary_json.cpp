#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "infer/metrics/statistics.h"

namespace shardseg::infer {
namespace {

constexpr int kFormatVersion = 1;

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

std::optional<double> number_in(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<double>());
}

Json case_json(const CaseScores& scored, const std::vector<Structure>& structures) {
  Json scores = Json::object();
  for (size_t s = 0; s < structures.size(); ++s) {
    const Score& score = scored.scores[s];
    Json& entry = scores[structures[s].key()];
    for (const Metric& metric : metrics()) entry[metric.key] = or_null(metric.of(score));
    entry["TP"] = score.true_positive;
    entry["FP"] = score.false_positive;
    entry["FN"] = score.false_negative;
    entry["TN"] = score.true_negative;
    entry["n_pred"] = score.predicted();
    entry["n_ref"] = score.expected();
  }
  return {{"case", scored.name},
          {"prediction_file", scored.prediction.string()},
          {"reference_file", scored.truth.string()},
          {"unit", scored.unit},
          {"voxels", scored.voxels},
          {"metrics", scores}};
}

CaseScores case_from(const Json& entry, const std::vector<Structure>& structures) {
  const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
  CaseScores scored{text("case"), text("prediction_file"), text("reference_file"), text("unit"),
                    entry.at("voxels").get<int64_t>()};
  for (const Structure& structure : structures) {
    const Json& score = entry.at("metrics").at(structure.key());
    const auto count = [&](const char* key) { return score.at(key).get<int64_t>(); };
    scored.scores.push_back({count("TP"), count("FP"), count("FN"), count("TN"), number_in(score.at("HD95")),
                             number_in(score.at("SurfaceDice"))});
  }
  return scored;
}

}  // namespace

std::string summary_json(const Summary& summary) {
  Json foreground;
  for (const Metric& metric : metrics()) foreground[metric.key] = or_null(foreground_mean(summary, metric));
  foreground["Dice"] = summary.foreground_dice();

  Json labels = Json::object();
  Json means = Json::object();
  Json deviations = Json::object();
  for (size_t s = 0; s < summary.structures.size(); ++s) {
    const Structure& structure = summary.structures[s];
    const std::string key = structure.key();
    labels[key] = {{"name", structure.name}, {"values", structure.values}};
    for (const Metric& metric : metrics()) {
      const Spread spread = spread_of(summary, s, metric);
      means[key][metric.key] = or_null(spread.mean);
      deviations[key][metric.key] = or_null(spread.deviation);
    }
    const Presence presence = presence_of(summary, s);
    means[key]["cases"] = presence.cases;
    means[key]["missed"] = presence.missed;
    means[key]["spurious"] = presence.spurious;
  }
  Json cases = Json::array();
  for (const CaseScores& scored : summary.cases) cases.push_back(case_json(scored, summary.structures));
  const Json document{{"version", kFormatVersion}, {"foreground_mean", foreground},  {"mean", means},
                      {"std", deviations},         {"tolerance", summary.tolerance}, {"labels", labels},
                      {"metric_per_case", cases}};
  return dump_json(document, 2) + "\n";
}

Summary parse_summary(const std::string& json, const std::string& origin) {
  const Json document = parse_json(json, origin);
  try {
    if (document.at("version") != kFormatVersion) {
      refuse("{} has version {}, and this shardseg reads version {}. Upgrade shardseg.", origin,
             dump_json(document.at("version")), kFormatVersion);
    }
    Summary summary{.tolerance = document.at("tolerance").get<double>()};
    for (const Json& label : document.at("labels")) {
      summary.structures.push_back(
          {label.at("name").get<std::string>(), label.at("values").get<std::vector<int64_t>>()});
    }
    for (const Json& entry : document.at("metric_per_case")) {
      summary.cases.push_back(case_from(entry, summary.structures));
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
