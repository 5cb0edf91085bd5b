#include "nn/graph/entry.h"

#include "core/text.h"

namespace shardseg::nn {
namespace {

constexpr size_t kLongestName = 200;
constexpr int64_t kMostChannels = 65536;
constexpr int64_t kMostPadding = 1024;

/// 3.0 counts, since some writers of JSON know only one type of number.
std::optional<int64_t> whole_number(const Json& value, int64_t least, int64_t most) {
  if (!value.is_number()) return std::nullopt;
  const auto number = value.get<double>();
  if (!(number >= static_cast<double>(least) && number <= static_cast<double>(most))) return std::nullopt;
  const auto whole = static_cast<int64_t>(number);
  return static_cast<double>(whole) == number ? std::optional(whole) : std::nullopt;
}

/// One of `count` values, where a single value stands for all. Null for a list of another length.
const Json* part_of(const Json& value, size_t index, size_t count) {
  if (!value.is_array()) return &value;
  return value.size() == count ? &value[index] : nullptr;
}

}  // namespace

std::vector<std::string> listed_names(const Json& value) {
  if (value.is_string()) return {value.get<std::string>()};
  const bool all_text =
      std::all_of(value.begin(), value.end(), [](const Json& each) { return each.is_string(); });
  return value.is_array() && all_text ? value.get<std::vector<std::string>>() : std::vector<std::string>();
}

Entry::Entry(const Json& given, size_t position) : given_(given), title_(std::to_string(position)) {
  if (!given.is_object()) refuse(R"(is not an object. Write it as {{"name": "first", "kind": "relu"}}.)");
  const Json& name = *find("name", true);
  if (name.is_string()) name_ = name.get<std::string>();
  if (name_.empty() || name_.size() > kLongestName)
    refuse_value("name", fmt::format("1 to {} characters", kLongestName));
  title_ = "'" + name_ + "'";
  read_["name"] = name_;
}

const Json* Entry::find(const char* key, bool required) {
  const auto found = given_.find(key);
  if (found == given_.end() && required) refuse("lacks \"{}\". Add it.", key);
  return found == given_.end() ? nullptr : &*found;
}

void Entry::refuse_value(const char* key, const std::string& wanted) const {
  refuse("has \"{}\": {:.60}. Give {}.", key, dump_json(given_.at(key)), wanted);
}

int64_t Entry::integer(const char* key, std::optional<int64_t> fallback, int64_t least, int64_t most) {
  const Json* given = find(key, !fallback);
  const std::optional<int64_t> value = given != nullptr ? whole_number(*given, least, most) : fallback;
  if (!value) refuse_value(key, fmt::format("a whole number from {} to {}", least, most));
  read_[key] = *value;
  return *value;
}

double Entry::number(const char* key, double fallback, double least, double most) {
  const Json* given = find(key, false);
  const double value = given == nullptr ? fallback : (given->is_number() ? given->get<double>() : NAN);
  if (!(value >= least && value <= most))
    refuse_value(key, fmt::format("a number from {} to {}", least, most));
  read_[key] = value;
  return value;
}

bool Entry::flag(const char* key, bool fallback) {
  const Json* given = find(key, false);
  if (given != nullptr && !given->is_boolean()) refuse_value(key, "true or false");
  const bool value = given != nullptr ? given->get<bool>() : fallback;
  read_[key] = value;
  return value;
}

Int3 Entry::triple(const char* key, const Int3& fallback, int64_t least, int64_t most) {
  const Json* given = find(key, false);
  const Int3 value = given == nullptr ? fallback : per_axis([&](int a) {
    const Json* part = part_of(*given, a, 3);
    const std::optional<int64_t> number = part != nullptr ? whole_number(*part, least, most) : std::nullopt;
    if (!number)
      refuse_value(key, fmt::format("a whole number from {} to {}, or three as [d, h, w]", least, most));
    return *number;
  });
  read_[key] = value;
  return value;
}

size_t Entry::choice(const char* key, const std::vector<std::string>& words, bool required) {
  const Json* given = find(key, required);
  const auto found = given == nullptr ? words.begin()
                                      : std::find_if(words.begin(), words.end(),
                                                     [&](const std::string& word) { return *given == word; });
  if (found == words.end()) refuse_value(key, "one of " + join(words));
  read_[key] = *found;
  return found - words.begin();
}

Padding Entry::padding(const std::optional<Padding>& fallback, const std::optional<Padding>& same) {
  const Json* given = find("padding", !fallback);
  const auto side = [&](size_t which) {
    return per_axis([&](int a) {
      const Json* axis = part_of(*given, a, 3);
      const Json* part = axis != nullptr ? part_of(*axis, which, 2) : nullptr;
      const std::optional<int64_t> number =
          part != nullptr ? whole_number(*part, 0, kMostPadding) : std::nullopt;
      if (number) return *number;
      refuse_value(
          "padding",
          fmt::format("{}a whole number from 0 to {}, three as [d, h, w], or three [low, high] pairs",
                      same ? "\"same\", " : "", kMostPadding));
    });
  };
  const Padding value =
      given == nullptr ? *fallback : (same && *given == "same" ? *same : Padding{side(0), side(1)});
  read_["padding"] = Json::array();
  for (int a = 0; a < 3; ++a) read_["padding"].push_back(std::array{value.low[a], value.high[a]});
  return value;
}

int64_t Entry::channels(int64_t outputs) {
  const Json& given = *find("channels", true);
  const std::optional<int64_t> value = given == "outputs" ? outputs : whole_number(given, 1, kMostChannels);
  if (!value)
    refuse_value("channels", fmt::format("a whole number from 1 to {}, or \"outputs\"", kMostChannels));
  read_["channels"] = *value;
  return *value;
}

std::vector<std::string> Entry::inputs(const std::string& fallback) {
  const Json* given = find("inputs", false);
  std::vector<std::string> names = given != nullptr ? listed_names(*given) : std::vector{fallback};
  if (names.empty()) refuse_value("inputs", "a list of the names of earlier layers");
  read_["inputs"] = names;
  return names;
}

Json Entry::finish() {
  for (const auto& item : given_.items()) {
    if (read_.contains(item.key())) continue;
    std::vector<std::string> known;
    for (const auto& each : read_.items()) known.push_back(each.key());
    refuse("has the key \"{:.60}\", which its kind lacks. It takes {}.", item.key(), join(known));
  }
  return std::move(read_);
}

}  // namespace shardseg::nn
