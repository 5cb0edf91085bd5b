#include "core/encoding.h"

#include <fmt/core.h>
#include <iconv.h>

#include <cstdint>
#include <optional>

namespace shardseg {
namespace {

std::optional<std::string> decode(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

const char* likely_encoding(const std::string& bytes) {
  if (bytes.size() < 2) return "UTF-8";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return "UTF-16BE";
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0) return "UTF-16LE";
  return "UTF-8";
}

/// Of the character that `bytes` start with, or 0 if they start with none.
size_t character_length(std::string_view bytes) {
  const auto at = [&](size_t i) { return i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0; };
  const int lead = at(0);
  if (lead < 0x80) return 1;
  // The second byte's range rules out overlong forms, surrogates, and what lies past U+10FFFF.
  const int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (lead < 0xc2 || lead > 0xf4 || at(1) < low || at(1) > high) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 2; i < length; ++i) {
    if ((at(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string spell_stray_bytes(std::string_view bytes, std::string_view prefix) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    text += length > 0 ? bytes.substr(0, length)
                       : fmt::format("{}{:02x}", prefix, static_cast<uint8_t>(bytes[0]));
    bytes.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

std::string to_utf8(std::string bytes) {
  std::optional<std::string> decoded = decode(bytes, likely_encoding(bytes));
  if (!decoded) decoded = decode(bytes, "WINDOWS-1252");
  std::string text = decoded.value_or(bytes);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

}  // namespace shardseg
