#include "data/study/study_table.h"

#include "core/fail.h"
#include "core/table.h"
#include "core/text.h"

namespace shardseg::data {
namespace {

constexpr size_t kCasesListed = 20;

std::string percent(int64_t part, int64_t whole) {
  return fmt::format("{:.3g}%",
                     100 * static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1)));
}

const std::vector<CaseSurvey>& whole_cases(const Study& study) {
  return (study.whole ? *study.whole : study.survey).cases;
}

std::string case_table(const Study& study) {
  std::vector<std::vector<std::string>> rows{{"case", "shape", "spacing", "values", "foreground"}};
  for (size_t i = 0; i < whole_cases(study).size(); ++i) {
    const CaseSurvey& found = whole_cases(study)[i];
    if (!found.errors.empty()) continue;
    ChannelSums all;
    for (const ChannelSums& sums : found.image.channels) all.merge(sums);
    int64_t foreground = 0;
    for (const LabelCount& count : found.labels) {
      if (study.labels.class_of(static_cast<float>(count.value)) > 0) foreground += count.voxels;
    }
    const io::Geometry& geometry = found.geometry;
    rows.push_back({study.dataset.cases[i].name, to_string(found.shape),
                    geometry.spacing ? io::lengths_text(*geometry.spacing, geometry.unit) : "unknown",
                    fmt::format("{:.5g} to {:.5g}", all.min, all.max),
                    percent(foreground, product(found.shape))});
  }
  return format_table(rows);
}

/// Along the network's axes, so that differently oriented files compare.
std::string shape_table(const Study& study) {
  std::array<std::vector<int64_t>, 3> sizes;
  std::array<std::vector<int64_t>, 3> prepared_sizes;
  std::array<std::vector<double>, 3> steps;
  for (size_t i = 0; i < study.grids.size(); ++i) {
    const CaseSurvey& found = whole_cases(study)[i];
    if (!found.errors.empty()) continue;
    const CaseGrid upright =
        orient_grid(found.shape, found.geometry, {{}, found.image.apparent_spacing}, study.preprocessing);
    const std::optional<Double3> spacing = network_spacing(found.geometry, upright, study.preprocessing.unit);
    for (int a = 0; a < 3; ++a) {
      sizes[a].push_back(upright.shape[a]);
      if (spacing) steps[a].push_back((*spacing)[a]);
      if (study.grids[i].shape[a] > 0) prepared_sizes[a].push_back(study.grids[i].shape[a]);
    }
  }
  std::vector<std::vector<std::string>> rows{{"[D, H, W]", "shape", "spacing", "preprocessed shape"}};
  for (const auto& row : {std::pair{"smallest", 0.0}, {"median", 0.5}, {"largest", 1.0}}) {
    const auto at = [&](const auto& values) {
      return std::array{quantile(values[0], row.second), quantile(values[1], row.second),
                        quantile(values[2], row.second)};
    };
    rows.push_back({row.first, to_string(at(sizes)),
                    steps[0].empty() ? "unknown" : io::lengths_text(at(steps), study.preprocessing.unit),
                    prepared_sizes[0].empty() ? "" : to_string(at(prepared_sizes))});
  }
  return format_table(rows);
}

std::string class_table(const Study& study) {
  struct Tally {
    int64_t voxels = 0;
    int64_t cases = 0;
  };
  std::map<int64_t, Tally> tallies;
  int64_t total = 0;
  for (const CaseSurvey& found : whole_cases(study)) {
    if (!found.errors.empty()) continue;
    total += product(found.shape);
    for (const LabelCount& count : found.labels) {
      tallies[count.value].voxels += count.voxels;
      ++tallies[count.value].cases;
    }
  }
  std::vector<std::vector<std::string>> rows{{"label", "value", "share", "cases"}};
  const auto add = [&](const std::string& name, int64_t value) {
    rows.push_back({name, std::to_string(value), percent(tallies[value].voxels, total),
                    std::to_string(tallies[value].cases)});
  };
  for (int c = 0; c < study.labels.classes(); ++c) add(study.labels.names[c], study.labels.values[c]);
  if (study.labels.ignore) add("(ignored)", *study.labels.ignore);
  return format_table(rows);
}

}  // namespace

std::string study_table(const Study& study, bool every_case) {
  std::string heading =
      fmt::format("{}: {} layout, {} readable case(s), {} channel(s)", study.dataset.folder.string(),
                  study.dataset.layout, study.fingerprint.cases, study.fingerprint.channels);
  if (study.fingerprint.cases == 0) return heading;
  if (!study.dataset.members.empty()) heading += "\n" + study.dataset.members;
  if (!study.split.training.empty()) {
    heading += fmt::format("\n{} for training and {} for validation, by {}", study.split.training.size(),
                           study.validation.size(), study.split.origin);
  }
  std::vector<std::string> parts{heading};
  if (every_case || study.dataset.cases.size() <= kCasesListed) parts.push_back(case_table(study));
  parts.push_back(shape_table(study));
  parts.push_back(class_table(study));
  return join(parts, "\n\n");
}

}  // namespace shardseg::data
