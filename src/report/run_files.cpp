#include "report/run_files.h"

#include <cmath>

#include "core/fail.h"
#include "core/json.h"

namespace shardseg::report {
namespace {

double number(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  return value.is_number() ? value.get<double>() : NAN;
}

const Json& child(const Json& parent, const char* key) {
  static const Json kNothing;
  return parent.is_object() && parent.contains(key) ? parent[key] : kNothing;
}

int64_t count(const Json& value) {
  const double found = number(value);
  return found >= 0 && found < 0x1p62 ? static_cast<int64_t>(found) : 0;
}

std::string text(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

Int3 triple(const Json& value) {
  return value.is_array() && value.size() == 3 ? per_axis([&](int a) { return count(value[a]); }) : Int3{};
}

Json read_if_sound(const std::filesystem::path& file) {
  try {
    return read_json(file);
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

double MetricsLine::operator[](const std::string& key) const {
  const auto found = numbers.find(key);
  return found == numbers.end() ? NAN : found->second;
}

std::optional<MetricsLine> parse_metrics_line(const std::string& line) {
  Json object;
  try {
    object = parse_json(line, "A line of metrics");
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (!child(object, "step").is_number()) return std::nullopt;
  MetricsLine parsed{.step = count(object["step"])};
  for (const auto& item : object.items()) {
    if (item.key() != "step" && !item.value().is_structured())
      parsed.numbers[item.key()] = number(item.value());
  }
  for (const auto& item : child(object, "val_dice_per_class").items()) {
    parsed.class_dice.emplace_back(item.key(), number(item.value()));
  }
  return parsed;
}

RunFacts read_run_facts(const std::filesystem::path& run) {
  const Json record = read_if_sound(run / "run.json");
  const Json config = read_if_sound(run / "config.json");
  const Json& memory = child(record, "memory");
  const Json& data = child(config, "data");
  const Json& train = child(config, "train");
  RunFacts facts{
      .program_version = text(child(record, "shardseg")),
      .status = text(child(record, "status")),
      .reason = text(child(record, "reason")),
      .device = text(child(record, "device")),
      .precision = text(child(record, "precision")),
      .ranks = count(child(record, "ranks")),
      .replicas = count(child(record, "replicas")),
      .threads = count(child(record, "threads")),
      .shards = triple(child(record, "shards")),
      .parameters = count(child(record, "parameters")),
      .activation_bytes = count(child(memory, "activations")),
      .parameter_bytes = count(child(memory, "parameters")),
      .staging_bytes = count(child(memory, "staging")),
      .peak_bytes = count(child(memory, "peak_resident")),
      .sent_bytes = count(child(record, "sent_bytes_per_step")),
      .config = config.is_null() ? "" : dump_json(config, 2),
      .patch = triple(child(data, "patch")),
      .samples_per_step =
          count(child(data, "batch")) * std::max<int64_t>(count(child(train, "accumulate")), 1),
      .planned_steps = count(child(train, "steps")),
  };
  const Json& ignore = child(child(record, "labels"), "ignore");
  if (ignore.is_number_integer()) facts.ignore_label = ignore.get<int64_t>();
  try {
    facts.labels = data::labels_from_json(child(record, "labels"), "run.json");
  } catch (const InputError&) {
    // The truth is then drawn as its file has it.
  }
  for (const Json& entry : child(record, "validation_cases")) {
    const Json& images = child(entry, "images");
    if (images.is_array() && !images.empty())
      facts.validation_images[text(child(entry, "name"))] = text(images[0]);
  }
  return facts;
}

}  // namespace shardseg::report
