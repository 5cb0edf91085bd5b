#include "core/json_bytes.h"

#include <fmt/core.h>

#include <charconv>

#include "core/encoding.h"
#include "core/json.h"

namespace shardseg {
namespace {

constexpr std::string_view kMark("\0", 1);

/// Calls `rewrite` with the text from each \u on. It appends a replacement, and returns the length replaced.
template <class Rewrite>
std::string rewrite_escapes(std::string_view text, Rewrite rewrite) {
  std::string result;
  for (size_t at = 0; (at = text.find('\\')) != std::string_view::npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at);
    const size_t replaced = text.starts_with("\\u") ? rewrite(text, result) : 0;
    if (replaced == 0) result += text.substr(0, 2);
    text.remove_prefix(std::min(replaced > 0 ? replaced : 2, text.size()));
  }
  return result.append(text);
}

std::string marked(const std::string& bytes) {
  std::string text;
  for (const char byte : bytes) text.append(1, byte).append(byte == 0 ? "00" : "");
  return spell_stray_bytes(text, kMark);
}

}  // namespace

std::string mark_escaped_bytes(std::string_view text) {
  return rewrite_escapes(text, [](std::string_view rest, std::string& result) -> size_t {
    const std::string_view digits = rest.substr(2, 4);
    unsigned code = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr != digits.data() + 4)
      return 0;
    if (code >= 0xd800 && code < 0xdc00) {  // The first of a pair.
      result += rest.substr(0, 12);
      return 12;
    }
    if (code != 0 && (code < 0xdc80 || code > 0xdcff)) return 0;
    result += fmt::format("\\u0000{:02x}", code & 0xff);
    return 6;
  });
}

std::string escape_marked_bytes(std::string_view text) {
  return rewrite_escapes(text, [](std::string_view rest, std::string& result) -> size_t {
    if (!rest.starts_with("\\u0000")) return 0;
    const std::string_view byte = rest.substr(6, 2);
    result.append(byte == "00" ? "\\u00" : "\\udc").append(byte);
    return 8;
  });
}

Json mark_bytes(const Json& value) {
  if (value.is_string()) return marked(value.get_ref<const std::string&>());
  if (!value.is_structured()) return value;
  Json copy(value.type());
  for (const auto& item : value.items()) {
    if (value.is_array()) {
      copy.push_back(mark_bytes(item.value()));
    } else {
      add_member(copy, marked(item.key()), mark_bytes(item.value()));
    }
  }
  return copy;
}

std::string unmark_bytes(const std::string& text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += text[at] == 0 ? 3 : 1) {
    bytes += text[at] == 0 ? static_cast<char>(std::stoi(text.substr(at + 1, 2), nullptr, 16)) : text[at];
  }
  return bytes;
}

}  // namespace shardseg
