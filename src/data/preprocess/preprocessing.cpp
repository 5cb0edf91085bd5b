#include "data/preprocess/preprocessing.h"

#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/json.h"
#include "core/text.h"

namespace shardseg::data {
namespace {

constexpr int kPreprocessingVersion = 2;
constexpr std::array<const char*, 5> kNormalizations{"none", "zscore", "masked_zscore", "ct", "unit_range"};
constexpr std::array<const char*, 7> kUnits{"unknown",    "angstrom",   "nanometre", "micrometre",
                                            "millimetre", "centimetre", "metre"};
constexpr std::array<const char*, 4> kInterpolations{"smoothed", "spline", "linear", "anchored"};
constexpr std::array<const char*, 3> kWindows{"spread", "stepped_gaussian", "stepped_equal"};
constexpr std::array<const char*, 3> kBareNiftis{"unoriented", "LAS", "LPS"};

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

template <class Enum, size_t N>
Enum from_word(const std::array<const char*, N>& words, const std::string& word) {
  const auto found = std::find(words.begin(), words.end(), word);
  require(found != words.end(), ("'" + word + "' is none of " + join({words.begin(), words.end()})).c_str());
  return static_cast<Enum>(found - words.begin());
}

Conventions read_conventions(const Json& json) {
  Conventions read;
  read.interpolation = from_word<Interpolation>(kInterpolations, json.value("interpolation", "smoothed"));
  read.windows = from_word<Windows>(kWindows, json.value("windows", "spread"));
  if (json.contains("overlap")) {
    const double overlap = json["overlap"];
    require(overlap >= 0 && overlap <= 0.9, "overlap must be from 0 to 0.9");
    read.overlap = overlap;
  }
  read.bare_nifti = from_word<BareNifti>(kBareNiftis, json.value("bare_nifti", "unoriented"));
  read.header_spacing = json.value("header_spacing", read.header_spacing);
  read.max_shrinking = json.value("max_shrinking", read.max_shrinking);
  return read;
}

Json json_of(const Conventions& conventions) {
  Json json{{"interpolation", kInterpolations.at(static_cast<size_t>(conventions.interpolation))},
            {"windows", kWindows.at(static_cast<size_t>(conventions.windows))},
            {"bare_nifti", kBareNiftis.at(static_cast<size_t>(conventions.bare_nifti))},
            {"header_spacing", conventions.header_spacing},
            {"max_shrinking", conventions.max_shrinking}};
  if (conventions.overlap) json["overlap"] = *conventions.overlap;
  return json;
}

Preprocessing read_preprocessing(const Json& json) {
  Preprocessing read;
  read.reorient = json.value("reorient", read.reorient);
  if (json.contains("trained_on")) read.trained_on = TrainedOn::from_json(json["trained_on"]);
  read.axes = json.value("axes", read.axes);
  require(std::is_permutation(read.axes.begin(), read.axes.end(), Int3{0, 1, 2}.begin()),
          "axes must hold 0, 1 and 2");
  if (json.contains("thick_axis")) read.thick_axis = json["thick_axis"];
  require(read.thick_axis.value_or(0) >= 0 && read.thick_axis.value_or(0) < 3,
          "thick_axis must be 0, 1 or 2");
  read.crop = json.value("crop", read.crop);
  read.ignores_empty = json.value("ignores_empty", read.ignores_empty);
  read.shrink = json.value("shrink", read.shrink);
  for (const double factor : read.shrink) require(factor >= 1 && factor <= 64, "shrink must be from 1 to 64");
  read.swap = json.value("swap", read.swap);
  for (const Json& item : json.value("channels", Json::array())) {
    const ChannelNormalization channel{from_word<Normalization>(kNormalizations, item.at("kind")),
                                       item.value("low", 0.0), item.value("high", 0.0),
                                       item.value("mean", 0.0), item.value("deviation", 1.0)};
    require(channel.low <= channel.high && channel.deviation >= 0,
            "a channel's range or deviation is negative");
    read.channels.push_back(channel);
  }
  if (!json.value("spacing", Json()).is_null()) {
    read.spacing = json["spacing"].get<Double3>();
    for (const double step : *read.spacing)
      require(step >= 0 && std::isfinite(step), "spacing must not be negative");
  }
  read.unit = from_word<io::LengthUnit>(kUnits, json.value("unit", "unknown"));
  read.max_resampling = json.value("max_resampling", read.max_resampling);
  read.mirror = json.value("mirror", read.mirror);
  read.conventions = read_conventions(json.value("conventions", Json::object()));
  return read;
}

}  // namespace

Double3 Preprocessing::usual_spacing() const {
  Double3 usual = spacing.value_or(shrink);
  for (int a = 0; a < 3; ++a) usual[a] /= shrink[a];
  return usual;
}

std::vector<int> Preprocessing::mirror_partners(int classes) const {
  std::vector<int> partners(swap.empty() ? 0 : classes);
  std::iota(partners.begin(), partners.end(), 0);
  for (const auto& [one, other] : swap) {
    if (std::min(one, other) < 1 || std::max(one, other) >= classes)
      refuse("The model's preprocessing swaps a class that it lacks. Copy or export the model again.");
    std::swap(partners[one], partners[other]);
  }
  return partners;
}

std::string Preprocessing::to_json() const {
  const int version = thick_axis || shrinks() || !swap.empty() ? kPreprocessingVersion : 1;
  Json json{{"version", version}, {"reorient", reorient}, {"axes", axes}, {"crop", crop}};
  for (const ChannelNormalization& channel : channels) {
    Json item{{"kind", kNormalizations.at(static_cast<size_t>(channel.kind))}};
    if (channel.kind == Normalization::ct) {
      item.update({{"low", channel.low},
                   {"high", channel.high},
                   {"mean", channel.mean},
                   {"deviation", channel.deviation}});
    }
    json["channels"].push_back(item);
  }
  if (thick_axis) json["thick_axis"] = *thick_axis;
  if (ignores_empty) json["ignores_empty"] = true;
  if (spacing) json["spacing"] = *spacing;
  if (shrinks()) json["shrink"] = shrink;
  if (!swap.empty()) json["swap"] = swap;
  json["unit"] = kUnits.at(static_cast<size_t>(unit));
  json["max_resampling"] = max_resampling;
  json["mirror"] = mirror;
  if (conventions != Conventions{}) json["conventions"] = json_of(conventions);
  if (trained_on) json["trained_on"] = trained_on->to_json();
  return dump_json(json);
}

Preprocessing Preprocessing::from_json(const std::string& json) {
  if (json.empty()) return {};
  const Json parsed = parse_json(json, "The model's preprocessing");
  if (parsed.contains("version") && parsed["version"] != 1 && parsed["version"] != kPreprocessingVersion) {
    refuse("The model's preprocessing has version {}, and this shardseg reads up to {}. Upgrade shardseg.",
           dump_json(parsed["version"]), kPreprocessingVersion);
  }
  try {
    return read_preprocessing(parsed);
  } catch (const std::exception& error) {
    refuse("The model's preprocessing is damaged: {}. Copy or export the model again.", error.what());
  }
}

}  // namespace shardseg::data
