#include "shardseg/config.h"

#include "core/config/asked.h"
#include "core/config/keys.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "core/text.h"

namespace shardseg {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kLargestFile = size_t{64} << 20;

/// Applies values from one origin, a file or a --set. Files that they name are sought from `folder`.
class Reader {
 public:
  Reader(Config& config, std::string origin, fs::path folder = {})
      : config_(config), keys_(config), origin_(std::move(origin)), folder_(std::move(folder)) {}

  /// A word that is no JSON is a string. So is all but a quoted string, for a key that takes strings only.
  void apply_word(const std::string& name, const std::string& word) {
    const Key* key = find(name);
    const bool is_json = key != nullptr && key->takes_any_word
                             ? word.starts_with('"') && Json::accept(word)
                             : word.find_first_of("[{\"") == 0 || Json::accept(word);
    apply(name, is_json ? parse_word(word) : Json(word));
  }

  void apply(const std::string& name, const Json& value) {
    if (name == "version") return check_version(value);
    const Key* key = find(name);
    // A key such as data.augment takes a word, and also has keys below it.
    if (is_section(name) && (value.is_object() || key == nullptr)) return apply_section(name, value);
    if (key == nullptr) refuse("{}: there is no key '{}'. Did you mean '{}'?", origin_, name, suggest(name));
    if (key->leave_to_planner && value == "auto") {
      key->leave_to_planner();
      config_.given.erase(name);
    } else if (key->takes_a_file && value.is_string()) {
      assign(*key, value.get<std::string>().empty() ? Json() : file_content(*key, value.get<std::string>()));
    } else {
      assign(*key, value);
    }
  }

  void assign(const Key& key, const Json& value) {
    if (!key.read(value))
      refuse("{}: {} must be {}, but is {}.", origin_, key.name, key.expects,
             dump_json(value).substr(0, 200));
    config_.given.insert(key.name);
  }

 private:
  Json parse_word(const std::string& word) const {
    try {
      return parse_json(word, origin_);
    } catch (const InputError& error) {
      refuse(R"({} Single quotes keep a shell from changing it, as in --set 'model.freeze=["encoder"]'.)",
             error.what());
    }
  }

  Json file_content(const Key& key, const std::string& name) const {
    const fs::path file = folder_ / name;
    try {
      return parse_json(read_file(file, kLargestFile), file.string());
    } catch (const InputError& error) {
      refuse("{}: {} names a file. {}", origin_, key.name, error.what());
    }
  }

  void check_version(const Json& value) const {
    if (value == kFormatVersion) return;
    refuse("{} has config version {}, and this shardseg reads version {}. Upgrade shardseg.", origin_,
           dump_json(value), kFormatVersion);
  }

  void apply_section(const std::string& name, const Json& value) {
    if (!value.is_object()) {
      refuse("{}: {} must be an object in braces, but is {}.", origin_, name.empty() ? "a config" : name,
             dump_json(value).substr(0, 200));
    }
    for (const auto& [child, item] : value.items()) apply(name.empty() ? child : name + "." + child, item);
  }

  const Key* find(const std::string& name) const {
    for (const Key& key : keys_.all()) {
      if (key.name == name) return &key;
    }
    return nullptr;
  }

  bool is_section(const std::string& name) const {
    return name.empty() || std::any_of(keys_.all().begin(), keys_.all().end(),
                                       [&](const Key& key) { return key.name.starts_with(name + "."); });
  }

  std::string suggest(const std::string& name) const {
    const std::string leaf = "." + name.substr(name.rfind('.') + 1);
    std::vector<std::string> known;
    std::vector<std::string> misplaced;
    for (const Key& key : keys_.all()) {
      if (("." + key.name).ends_with(leaf)) misplaced.push_back(key.name);
      known.push_back(key.name);
      known.push_back(key.name.substr(0, key.name.rfind('.')));
    }
    return nearest(name, misplaced.empty() ? known : misplaced);
  }

  Config& config_;
  Keys keys_;
  std::string origin_;
  fs::path folder_;
};

}  // namespace

void Config::set(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  const std::string origin = "--set " + shell_word(assignment);
  if (equals == std::string::npos || equals == 0) {
    refuse("{} is not of the form key=value, as in --set train.steps=500.", origin);
  }
  Reader(*this, origin).apply_word(assignment.substr(0, equals), assignment.substr(equals + 1));
}

void Config::merge(const std::string& json, const std::string& origin) {
  Reader(*this, origin).apply("", parse_json(json, origin));
}

std::string Config::to_json() const {
  Config copy = *this;
  const Keys keys(copy);
  Json document{{"version", kFormatVersion}};
  for (const Key& key : keys.all()) {
    std::string pointer = "/" + key.name;
    std::replace(pointer.begin(), pointer.end(), '.', '/');
    // A key that writes null is spelt out by the keys below it, or has no value.
    if (Json value = key.write(); !value.is_null()) document[Json::json_pointer(pointer)] = std::move(value);
  }
  return dump_json(document, 2) + "\n";
}

Config Config::load(const std::filesystem::path& file, const std::vector<std::string>& assignments) {
  Config config;
  if (!file.empty()) {
    Reader(config, file.string(), file.parent_path())
        .apply("", parse_json(read_file(file, kLargestFile), file.string()));
  }
  for (const std::string& assignment : assignments) config.set(assignment);
  return config;
}

Config as_asked(const Config& config) {
  Config asked = config;
  Config defaults;
  const Keys keys(asked);
  const Keys default_keys(defaults);
  Reader reader(asked, "The program's Config");
  for (size_t i = 0; i < keys.all().size(); ++i) {
    const Key& key = keys.all()[i];
    const Json value = key.write();
    // Reading a value back checks its range.
    if (!value.is_null() && value != default_keys.all()[i].write()) reader.assign(key, value);
  }
  return asked;
}

}  // namespace shardseg
