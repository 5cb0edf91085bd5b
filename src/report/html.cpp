#include "report/html.h"

#include <fmt/core.h>

#include <cmath>

#include "core/encoding.h"
#include "core/text.h"

namespace shardseg::report {

std::string escape(std::string_view text) {
  std::string safe;
  for (const char c : spell_stray_bytes(printable(text), "\\x")) {
    switch (c) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      case '\'': safe += "&#39;"; break;
      default: safe += c;
    }
  }
  return safe;
}

std::string css_colour(const io::Colour& colour) {
  return fmt::format("#{:02x}{:02x}{:02x}", colour[0], colour[1], colour[2]);
}

std::string legend_entry(std::string_view colour, std::string_view name) {
  return fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span> )", colour, escape(name));
}

std::string data_url(const io::Picture& picture) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string bytes = io::encode_png(picture);
  std::string url = "data:image/png;base64,";
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t present = std::min<size_t>(bytes.size() - at, 3);
    uint32_t word = 0;
    for (size_t i = 0; i < present; ++i)
      word |= uint32_t{static_cast<uint8_t>(bytes[at + i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) url += i <= present ? kDigits[word >> (18 - 6 * i) & 63] : '=';
  }
  return url;
}

std::string grouped(int64_t number) {
  std::string text = std::to_string(number);
  for (int at = static_cast<int>(text.size()) - 3; at > (number < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string fixed(std::optional<double> value, int decimals) {
  return value && std::isfinite(*value) ? fmt::format("{:.{}f}", *value, decimals) : "–";
}

std::string short_duration(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.{}f} ms", 1000 * seconds, seconds < 0.01 ? 1 : 0);
  return seconds < 10 ? fmt::format("{:.1f} s", seconds) : format_duration(seconds);
}

std::string card(std::string_view title, std::string_view body, std::string_view note) {
  if (body.empty()) return "";
  return fmt::format("<section class=\"card\"><h3>{}</h3>{}{}</section>\n", escape(title), body,
                     note.empty() ? "" : "<p class=\"note\">" + escape(note) + "</p>");
}

std::string table(const std::vector<std::string>& headings,
                  const std::vector<std::vector<std::string>>& rows) {
  std::string html = "<div class=\"scroll\"><table><tr>";
  for (const std::string& heading : headings) html += "<th>" + escape(heading) + "</th>";
  for (const auto& row : rows) html += "</tr>\n<tr><td>" + join(row, "</td><td>") + "</td>";
  return html + "</tr></table></div>";
}

}  // namespace shardseg::report
