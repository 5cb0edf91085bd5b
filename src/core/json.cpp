#include "core/json.h"

#include <set>

#include "core/encoding.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/json_bytes.h"
#include "core/json_error.h"

namespace shardseg {
namespace {

constexpr size_t kLargestFile = size_t{256} << 20;
constexpr size_t kDeepestNesting = 64;

/// The position of the last character of the string or comment that starts at `at`, or `at` if none does.
size_t skip_token(const std::string& text, size_t at) {
  if (text.compare(at, 2, "//") == 0) return std::min(text.find_first_of("\r\n", at), text.size());
  if (text.compare(at, 2, "/*") == 0) return std::min(text.find("*/", at + 2), text.size()) + 1;
  if (text[at] != '"') return at;
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  return at;
}

void blank_trailing_commas(std::string& text) {
  size_t comma = std::string::npos;
  for (size_t at = 0; at < text.size(); at = skip_token(text, at) + 1) {
    const char c = text[at];
    if ((c == '}' || c == ']') && comma != std::string::npos) text[comma] = ' ';
    if (c != '/' && std::isspace(static_cast<unsigned char>(c)) == 0)
      comma = c == ',' ? at : std::string::npos;
  }
}

/// The library's own builder takes time by the square of an object's keys, and of a list's objects.
class Builder final : public Json::json_sax_t {
 public:
  Builder(Json& document, const std::string& origin) : next_(&document), origin_(origin) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override { return put(value); }
  bool number_float(double value, const std::string& /*text*/) override { return put(value); }
  bool string(std::string& text) override { return put(unmark_bytes(text)); }
  bool binary(Json::binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::object()); }
  bool start_array(size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& text) override {
    const std::string name = unmark_bytes(text);
    if (!open_.back().keys.insert(name).second)
      refuse("{} has the key {} twice. Keep one.", origin_, dump_json(name));
    next_ = &add_member(*open_.back().value, name);
    return true;
  }

  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    refuse("{} is not valid JSON: {}. Correct it there.", origin_, cause_of(error));
  }

 private:
  struct Level {
    Json* value;
    std::set<std::string> keys;
  };

  bool put(Json value) {
    if (!open_.empty() && open_.back().value->is_array()) next_ = &open_.back().value->emplace_back();
    *next_ = std::move(value);
    return true;
  }
  bool open(Json empty) {
    if (open_.size() > kDeepestNesting)
      refuse("{} is nested too deeply. Check that it is the right file.", origin_);
    put(std::move(empty));
    open_.push_back({next_});
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Json* next_;
  const std::string& origin_;
  std::vector<Level> open_;
};

}  // namespace

Json parse_json(std::string text, const std::string& origin) {
  text = mark_escaped_bytes(to_utf8(std::move(text)));
  blank_trailing_commas(text);
  Json document;
  Builder builder(document, origin);
  Json::sax_parse(text, &builder, Json::input_format_t::json, true, true);
  return document;
}

Json& add_member(Json& object, std::string key, Json value) {
  auto& members = object.get_ref<Json::object_t&>();
  return members.emplace_back(std::move(key), std::move(value)).second;
}

Json read_json(const std::filesystem::path& path) {
  return parse_json(read_file(path, kLargestFile), path.string());
}

std::string dump_json(const Json& value, int indent) {
  try {
    return value.dump(indent);
  } catch (const Json::type_error&) {
    return escape_marked_bytes(mark_bytes(value).dump(indent));
  }
}

void write_json(const std::filesystem::path& path, const Json& value) {
  write_file(path, dump_json(value, 2) + "\n");
}

}  // namespace shardseg
