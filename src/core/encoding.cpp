#include "core/encoding.h"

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

}  // namespace

std::string to_utf8(std::string bytes) {
  std::optional<std::string> decoded = decode(bytes, likely_encoding(bytes));
  if (!decoded) decoded = decode(bytes, "WINDOWS-1252");
  std::string text = decoded.value_or(bytes);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

}  // namespace shardseg
