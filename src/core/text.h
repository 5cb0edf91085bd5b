#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardseg {

std::string lowercase(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// Spells out control characters other than line ends and tabs, so that a file name cannot steer a terminal.
std::string printable(std::string_view text);
/// One word for a POSIX shell, quoted where needed.
std::string shell_word(std::string_view text);
/// The candidate that the fewest edits reach.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// "1.5 GiB".
std::string format_bytes(uint64_t bytes);
/// "2G" or "500M", in powers of 1024. Throws InputError.
uint64_t parse_bytes(std::string_view text);
/// "45 s", "3 min 20 s" or "2 h 05 min".
std::string format_duration(double seconds);

}  // namespace shardseg
