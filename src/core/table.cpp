#include "core/table.h"

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "core/text.h"

namespace shardseg {
namespace {

/// In a terminal's columns, of which a combining accent takes none, and a Chinese character two.
size_t width_of(const std::string& text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::wstring wide(text.size(), 0);
  const size_t count = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  const int width = count <= wide.size() ? wcswidth(wide.data(), count) : -1;
  uselocale(before);
  return width < 0 ? text.size() : width;
}

}  // namespace

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], width_of(row[c]));
  }
  std::vector<std::string> lines;
  for (const std::vector<std::string>& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t c = 0; c < row.size(); ++c)
      line += row[c] + std::string(widths[c] - width_of(row[c]) + 2, ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    std::replace_if(
        line.begin(), line.end(), [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
  }
  return join(lines, "\n");
}

}  // namespace shardseg
