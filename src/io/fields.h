#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reading the text in headers, whatever the locale.
namespace shardseg::io {

constexpr std::string_view kBlanks = " \t\r\n";

std::string_view trimmed(std::string_view text);
/// Leaves out empty parts.
std::vector<std::string> split(std::string_view text, std::string_view separators = kBlanks);
std::optional<int64_t> parse_integer(std::string_view text);
/// NaN for what is no number.
double parse_number(std::string_view text);
/// What stands between `open` and `close` after `key`, in a Python or JSON dictionary.
std::optional<std::string_view> value_after(std::string_view text, std::string_view key, char open,
                                            char close);

}  // namespace shardseg::io
