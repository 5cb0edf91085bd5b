#include "core/config/keys.h"

#include <fmt/core.h>

#include <cmath>

#include "core/json.h"
#include "core/text.h"

namespace shardseg {
namespace {

bool convert(const Json& value, double& field, Range range) {
  if (!value.is_number()) return false;
  field = value.get<double>();
  return field >= range.low && field <= range.high;
}

bool convert(const Json& value, int64_t& field, Range range) {
  double number = 0;
  if (!convert(value, number, range) || number != std::floor(number)) return false;
  field = static_cast<int64_t>(number);
  return true;
}

bool convert(const Json& value, bool& field, Range /*range*/) {
  if (value.is_boolean()) field = value.get<bool>();
  return value.is_boolean();
}

bool convert(const Json& value, std::string& field, Range /*range*/) {
  if (value.is_string()) field = value.get<std::string>();
  return value.is_string();
}

bool convert(const Json& value, Int3& field, Range range) {
  return value.is_array() && value.size() == 3 && convert(value[0], field[0], range) &&
         convert(value[1], field[1], range) && convert(value[2], field[2], range);
}

template <class T>
bool convert(const Json& value, std::vector<T>& field, Range range) {
  if (!value.is_array()) return false;
  for (const Json& item : value) {
    if (!convert(item, field.emplace_back(), range)) return false;
  }
  return true;
}

template <class T>
Key tie_key(const char* name, T& field, std::string expects, Range range = {}) {
  const auto read = [&field, range](const Json& value) {
    T converted{};
    if (!convert(value, converted, range)) return false;
    field = std::move(converted);
    return true;
  };
  return {name, std::move(expects), read, [&field] { return Json(field); }};
}

std::string describe(const char* what, Range range) {
  const std::string low = range.low == kPositive.low ? "above 0" : fmt::format("from {}", range.low);
  return fmt::format("{} {}{}", what, low,
                     range.high == Range().high ? "" : fmt::format(" to {}", range.high));
}

bool is_word(const Json& value, const std::string& word) {
  return value.is_string() && lowercase(value.get<std::string>()) == word;
}

}  // namespace

Key& Key::or_word(const std::string& word, bool& flag) {
  expects += ", or " + word;
  read = [word, &flag, plain = read](const Json& value) {
    flag = is_word(value, word);
    return flag || plain(value);
  };
  write = [word, &flag, plain = write] { return flag ? Json(word) : plain(); };
  return *this;
}

Key& Key::or_auto(std::function<void()> reset, std::function<bool()> is_reset) {
  expects += ", or auto";
  leave_to_planner = std::move(reset);
  write = [is_reset = std::move(is_reset), plain = write] { return is_reset() ? Json("auto") : plain(); };
  return *this;
}

Keys::Keys(Config& config) {
  declare_keys(*this, config.hardware);
  declare_keys(*this, config.cpu);
  declare_keys(*this, config.parallel);
  declare_keys(*this, config.data);
  declare_keys(*this, config.model);
  declare_keys(*this, config.loss);
  declare_keys(*this, config.optimizer);
  declare_keys(*this, config.train);
  declare_keys(*this, config.predict);
}

Key& Keys::custom(Key key) { return keys_.emplace_back(std::move(key)); }

Key& Keys::flag(const char* name, bool& field) { return custom(tie_key(name, field, "true or false")); }

Key& Keys::flag(const char* name, std::optional<bool>& field) {
  const auto read = [&field](const Json& value) {
    if (value.is_boolean()) field = value.get<bool>();
    return value.is_boolean();
  };
  return custom({name, "true, false", read, [&field] { return Json(field.value_or(false)); }}).or_auto(field);
}

Key& Keys::integer(const char* name, int64_t& field, Range range) {
  return custom(tie_key(name, field, describe("a whole number", range), range));
}

Key& Keys::number(const char* name, double& field, Range range) {
  return custom(tie_key(name, field, describe("a number", range), range));
}

Key& Keys::text(const char* name, std::string& field) {
  Key& key = custom(tie_key(name, field, "a string"));
  key.takes_any_word = true;
  return key;
}

Key& Keys::object(const char* name, std::string& field) {
  const auto read = [&field](const Json& value) {
    if (value.is_object()) field = dump_json(value);
    if (value.is_null()) field.clear();
    return value.is_object() || value.is_null();
  };
  const auto write = [name, &field] { return field.empty() ? Json() : parse_json(field, name); };
  Key& key = custom({name, "an object in braces, or the path of a file that holds one", read, write});
  key.takes_a_file = true;
  return key;
}

Key& Keys::triple(const char* name, Int3& field, Range range) {
  return custom(tie_key(name, field, describe("[D, H, W], three whole numbers", range), range));
}

Key& Keys::integers(const char* name, std::vector<int64_t>& field, Range range) {
  return custom(tie_key(name, field, describe("a list of whole numbers", range), range));
}

Key& Keys::numbers(const char* name, std::vector<double>& field, Range range) {
  return custom(tie_key(name, field, describe("a list of numbers", range), range));
}

Key& Keys::texts(const char* name, std::vector<std::string>& field) {
  return custom(tie_key(name, field, "a list of strings"));
}

Key& Keys::triples(const char* name, std::vector<Int3>& field, Range range) {
  return custom(tie_key(name, field, describe("a list of [d, h, w], each whole numbers", range), range));
}

Key& Keys::choice(const char* name, std::vector<std::string> words, std::function<size_t()> get,
                  std::function<void(size_t)> set) {
  const std::string expects = "one of " + join(words);
  auto read = [words, set = std::move(set)](const Json& value) {
    const auto found =
        std::find_if(words.begin(), words.end(), [&](auto& word) { return is_word(value, word); });
    if (found != words.end()) set(found - words.begin());
    return found != words.end();
  };
  auto write = [words = std::move(words), get = std::move(get)] { return Json(words.at(get())); };
  return custom({name, expects, std::move(read), std::move(write)});
}

}  // namespace shardseg
