#include "data/dataset/description.h"

#include <charconv>
#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "core/json_error.h"
#include "core/text.h"
#include "io/fields.h"
#include "io/folders.h"

namespace shardseg::data {
namespace {

std::vector<int64_t> whole_numbers(const Json& value, const std::string& what) {
  std::vector<int64_t> numbers;
  for (const Json& item : value) {
    const std::optional<int64_t> number = whole_number(item);
    if (number) numbers.push_back(*number);
  }
  if (numbers.empty() || numbers.size() != value.size()) {
    refuse("{} is {}. Make it a whole number, or a list of them.", what, dump_json(value).substr(0, 200));
  }
  return numbers;
}

/// Without the blanks around it, since names such as "CT" and "ignore" have a meaning.
std::string name_in(const Json& value, const std::string& what) {
  if (!value.is_string()) refuse("{} is {}. Give a name in quotes.", what, dump_json(value).substr(0, 200));
  return std::string(io::trimmed(value.get<std::string>()));
}

struct Entry {
  std::string name;
  std::vector<int64_t> values;
};

std::vector<Entry> read_entries(const Json& labels, const std::string& origin) {
  // The Decathlon maps values to names, and nnU-Net names to values.
  bool by_value = true;
  for (const auto& item : labels.items()) by_value &= item.value().is_string() && whole_number(item.key());
  // One pair that fits only the Decathlon settles it, so that the error names the odd one out.
  for (const auto& item : labels.items())
    by_value |= whole_number(item.key()) && item.value().is_string() && !whole_number(item.value());
  std::vector<Entry> entries;
  for (const auto& item : labels.items()) {
    const std::string name =
        name_in(by_value ? item.value() : Json(item.key()), origin + ": the label " + item.key());
    const std::string what = fmt::format("{}: the label '{}'", origin, name);
    entries.push_back({name, whole_numbers(by_value ? Json(item.key()) : item.value(), what)});
  }
  return entries;
}

/// Removes the entry of that name, and returns its value.
std::optional<int64_t> take(std::vector<Entry>& entries, std::string_view name) {
  const auto found = std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) {
    return lowercase(entry.name) == name && entry.values.size() == 1;
  });
  if (found == entries.end()) return {};
  const int64_t value = found->values[0];
  entries.erase(found);
  return value;
}

std::vector<Region> read_regions(const std::vector<Entry>& entries, const LabelSet& labels,
                                 const Json& description, const std::string& origin) {
  const auto class_of = [&](int64_t value) {
    const auto found = std::find(labels.values.begin(), labels.values.end(), value);
    if (found == labels.values.end())
      refuse("{}: regions use {}, which is no label. Correct it.", origin, value);
    return static_cast<int>(found - labels.values.begin());
  };
  const std::vector<int64_t> order =
      whole_numbers(description.value("regions_class_order", Json()), origin + ": regions_class_order");
  if (order.size() != entries.size()) {
    refuse("{}: regions_class_order has {} values for {} regions. Give the label that each region paints.",
           origin, order.size(), entries.size());
  }
  std::vector<Region> regions;
  for (const Entry& entry : entries) {
    Region region{entry.name, {}, class_of(order[regions.size()])};
    for (const int64_t value : std::set(entry.values.begin(), entry.values.end())) {
      region.classes.push_back(class_of(value));
    }
    regions.push_back(region);
  }
  return regions;
}

std::vector<std::string> read_channel_names(const Json& names, const std::string& origin) {
  bool has_numbers = false;
  for (const auto& item : names.items()) has_numbers |= whole_number(item.key()).has_value();
  std::map<int64_t, std::string> numbered;
  for (const auto& item : names.items()) {
    const std::optional<int64_t> number = whole_number(item.key());
    if (has_numbers && !number) continue;  // A remark, such as "_comment".
    const int64_t channel = number.value_or(numbered.size());
    numbered[channel] = name_in(item.value(), fmt::format("{}: the channel {}", origin, channel));
  }
  std::vector<std::string> ordered;
  for (const auto& entry : numbered) ordered.push_back(entry.second);
  return ordered;
}

LabelSet labels_of_description(const Json& description, const std::string& origin) {
  if (!description.contains("labels") || !description["labels"].is_structured()) {
    refuse(R"({} has no labels. Add them, as in "labels": {{"background": 0, "liver": 1}}.)", origin);
  }
  std::vector<Entry> entries = read_entries(description["labels"], origin);
  LabelSet labels;
  labels.ignore = take(entries, "ignore");
  const int64_t background = take(entries, "background").value_or(0);
  std::map<int64_t, std::string> names;
  for (const Entry& entry : entries) {
    for (const int64_t value : entry.values) {
      if (value == labels.ignore)
        refuse("{}: {} is both '{}' and 'ignore'. Change one.", origin, value, entry.name);
      if (entry.values.size() == 1 || !names.contains(value)) {
        names[value] = entry.values.size() == 1 ? entry.name : fmt::format("label {}", value);
      }
    }
  }
  if (background != labels.ignore) {
    labels.values = {background};
    labels.names = {names.contains(background) ? names[background] : "background"};
  }
  names.erase(background);
  std::erase_if(entries, [&](const Entry& entry) { return entry.values == std::vector{background}; });
  for (const auto& named : names) {
    labels.values.push_back(named.first);
    labels.names.push_back(named.second);
  }
  if (labels.classes() < 2 || labels.values.size() > kMostClasses) {
    refuse("{} has {} labels. It needs the background and 1 to {} others.", origin, labels.classes(),
           kMostClasses - 1);
  }
  if (std::any_of(entries.begin(), entries.end(),
                  [](const Entry& entry) { return entry.values.size() > 1; })) {
    labels.regions = read_regions(entries, labels, description, origin);
  }
  return labels;
}

/// The JSON files beside dataset.json that list cases for training.
std::vector<Description> data_lists_in(const fs::path& folder) {
  std::vector<Description> lists;
  for (const fs::path& file : io::list_folder(folder)) {
    const std::string name = lowercase(file.filename().string());
    if (!name.ends_with(".json") || name == "dataset.json" || !io::is_file(file)) continue;
    try {
      Warnings ignored;
      Description list = read_description(file, ignored);
      if (lists_training(list)) lists.push_back(std::move(list));
    } catch (const InputError&) {
      // Another program's file.
    }
  }
  return lists;
}

bool is_complete(const Description& list) {
  return std::all_of(list.listed.begin(), list.listed.end(), [](const ListedCase& listed) {
    return listed.list == ListedCase::List::test || is_taken(outer_volume(listed.files.label));
  });
}

}  // namespace

std::optional<int64_t> whole_number(const Json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : dump_json(value);
  const char* end = text.data() + text.size() - (text.ends_with(".0") ? 2 : 0);
  int64_t number = 0;
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

bool lists_training(const Description& description) {
  return std::any_of(description.listed.begin(), description.listed.end(),
                     [](const ListedCase& listed) { return listed.list == ListedCase::List::training; });
}

Description read_description(const fs::path& file, Warnings& warnings) {
  const Json json = read_json(file);
  try {
    Description description{file};
    description.decathlon = !json.contains("channel_names") && json.contains("modality");
    description.channel_names = read_channel_names(
        json.value(description.decathlon ? "modality" : "channel_names", Json::object()), file.string());
    if (json.contains("labels")) description.labels = labels_of_description(json, file.string());
    description.file_ending = json.value("file_ending", "");
    description.training_cases = whole_number(json.value("numTraining", Json()));
    description.listed = read_data_list(json, file, warnings);
    return description;
  } catch (const Json::exception& error) {
    refuse("{} is neither nnU-Net's nor the Decathlon's: {}. docs/data.md shows the format.", file.string(),
           cause_of(error));
  }
}

Description find_description(const fs::path& dataset, Warnings& warnings, bool seeks_lists) {
  const bool is_list = io::is_file(dataset);
  const fs::path folder = is_list ? fs::absolute(dataset).parent_path() : dataset;
  const fs::path own_file = find_entry(folder, {"dataset.json"});
  Warnings unheard;
  const Description own =
      own_file.empty() ? Description() : read_description(own_file, is_list ? unheard : warnings);
  fs::path list_file = is_list ? dataset : fs::path();
  if (!is_list && seeks_lists && !lists_training(own)) {
    const std::vector<Description> lists = data_lists_in(folder);
    if (lists.size() == 1 && is_complete(lists[0])) {
      list_file = lists[0].file;
    } else if (!lists.empty()) {
      warnings.add(fmt::format(
          "The data list {} is not used, since {}. To use it, name it in place of the folder.",
          lists[0].file.string(), lists.size() > 1 ? "the folder has several" : "files of it are missing"));
    }
  }
  if (list_file.empty()) return own;
  Description list = read_description(list_file, warnings);
  if (!list.labels) list.labels = own.labels;
  if (list.channel_names.empty()) list.channel_names = own.channel_names;
  return list;
}

}  // namespace shardseg::data
