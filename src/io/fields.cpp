#include "io/fields.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace shardseg::io {
namespace {

template <class T>
std::optional<T> parse(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc() && result.ptr == text.data() + text.size() ? std::optional(value)
                                                                             : std::nullopt;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, at), text.size());
    if (end > at) parts.emplace_back(text.substr(at, end - at));
    at = end + 1;
  }
  return parts;
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse<int64_t>(text); }
double parse_number(std::string_view text) { return parse<double>(text).value_or(NAN); }

std::optional<std::string_view> value_after(std::string_view text, std::string_view key, char open,
                                            char close) {
  const size_t at = text.find(key);
  const size_t first = at == text.npos ? at : text.find_first_not_of(": ", at + key.size());
  if (first == text.npos || text[first] != open) return std::nullopt;
  const size_t end = text.find(close, first + 1);
  return end == text.npos ? std::nullopt : std::optional(text.substr(first + 1, end - first - 1));
}

}  // namespace shardseg::io
