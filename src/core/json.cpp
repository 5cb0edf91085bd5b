#include "core/json.h"

#include <set>

#include "core/encoding.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/json_error.h"

namespace shardseg {
namespace {

constexpr size_t kLargestFile = size_t{256} << 20;
constexpr int kDeepestNesting = 64;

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

}  // namespace

Json parse_json(std::string text, const std::string& origin) {
  text = to_utf8(std::move(text));
  blank_trailing_commas(text);
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kDeepestNesting) refuse("{} is nested too deeply. Check that it is the right file.", origin);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      refuse("{} has the key {} twice. Keep one.", origin, dump_json(value));
    }
    return true;
  };
  try {
    return Json::parse(text, check, true, true);
  } catch (const Json::exception& error) {
    refuse("{} is not valid JSON: {}. Correct it there.", origin, cause_of(error));
  }
}

Json read_json(const std::filesystem::path& path) {
  return parse_json(read_file(path, kLargestFile), path.string());
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void write_json(const std::filesystem::path& path, const Json& value) {
  write_file(path, dump_json(value, 2) + "\n");
}

}  // namespace shardseg
