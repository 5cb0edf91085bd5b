#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/png.h"

namespace shardseg::report {

/// Text that stays text, in an element or a quoted attribute of HTML or SVG.
std::string escape(std::string_view text);

/// "#e69f00".
std::string css_colour(const io::Colour& colour);
/// A coloured square and its name, for a legend.
std::string legend_entry(std::string_view colour, std::string_view name);
/// A picture that the page carries inside itself.
std::string data_url(const io::Picture& picture);

/// "1,234,567".
std::string grouped(int64_t number);
/// A dash where there is no number.
std::string fixed(std::optional<double> value, int decimals = 3);
/// Also for less than a second: "12 ms".
std::string short_duration(double seconds);

/// `body` and the cells are markup; titles, notes and headings are text.
std::string card(std::string_view title, std::string_view body, std::string_view note = "");
std::string table(const std::vector<std::string>& headings,
                  const std::vector<std::vector<std::string>>& rows);

}  // namespace shardseg::report
