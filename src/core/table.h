#pragma once

#include <string>
#include <vector>

namespace shardseg {

/// Rows of text in aligned columns, for a terminal. No line end follows the last row.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace shardseg
