#pragma once

#include <fmt/core.h>

#include <string>

namespace shardseg {

/// Only one rank speaks, so that a job reads like one program.
void set_speaker(bool speaks);

/// A line on stderr, above the status line if there is one.
void log_line(const std::string& line);
/// False unless a Listener takes progress.
bool has_progress_listener();
void report_progress(const std::string& text, int64_t done, int64_t total);
/// Redraws the terminal's last line. Empty text removes it.
void set_status_line(const std::string& text);

template <class... Args>
void inform(fmt::format_string<Args...> format, Args&&... args) {
  log_line(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  log_line("warning: " + fmt::format(format, std::forward<Args>(args)...));
}

/// A result on stdout, with a line end.
void print_result(const std::string& text);
/// Throws Error if anything on stdout could not be written. It comes last, so that all files are in place.
void require_printed();

}  // namespace shardseg
