#include "core/progress.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "core/log.h"
#include "core/text.h"

namespace shardseg {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kLogSeconds = 10;
constexpr double kMemorySeconds = 120;
constexpr int64_t kWidestBar = 30;

/// 0 if it is no terminal.
int64_t columns_of(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

/// Of the terminal that stderr ends up on. mpirun gives its ranks a pipe, and copies it to its own stderr.
int64_t terminal_columns() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return columns_of(STDERR_FILENO);
  const std::string launchers = fmt::format("/proc/{}/fd/2", getppid());
  std::error_code unknown;
  if (!std::filesystem::is_character_file(launchers, unknown)) return 0;
  const int descriptor = open(launchers.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return 0;
  const int64_t columns = columns_of(descriptor);
  close(descriptor);
  return columns;
}

/// Never wider than the terminal, since a wrapped line cannot be redrawn.
std::string with_bar(const std::string& text, double share) {
  const int64_t columns = terminal_columns() - 1;
  const int64_t width = std::min(kWidestBar, columns - static_cast<int64_t>(text.size()) - 3);
  if (width < 5) return text.substr(0, columns);
  const auto filled = static_cast<int64_t>(std::clamp(share, 0.0, 1.0) * static_cast<double>(width));
  return "[" + std::string(filled, '#') + std::string(width - filled, '.') + "] " + text;
}

}  // namespace

Progress::Progress(std::string unit, int64_t total, int64_t done)
    : unit_(std::move(unit)),
      total_(total),
      shown_done_(done),
      terminal_(has_progress_listener() || terminal_columns() > 0) {}

Progress::~Progress() { set_status_line(""); }

void Progress::update(int64_t done, const std::string& detail) {
  const bool last = done >= total_;
  if (shown_ && !last && since_shown_.seconds() < (terminal_ ? kRedrawSeconds : kLogSeconds)) return;
  shown_ = true;
  const double interval = since_shown_.lap();
  const double kept = std::exp(-interval / kMemorySeconds);
  recent_seconds_ = kept * recent_seconds_ + interval;
  recent_done_ = kept * recent_done_ + static_cast<double>(done - shown_done_);
  shown_done_ = done;

  const double each = recent_seconds_ / std::max(recent_done_, 1.0);
  const std::string speed =
      each < 1 ? fmt::format("{:.1f} {}s/s", 1 / each, unit_) : fmt::format("{:.1f} s/{}", each, unit_);
  const std::string time =
      last ? "took " + format_duration(elapsed_.seconds())
           : format_duration(seconds_left_.value_or(each * static_cast<double>(total_ - done))) + " left";
  const std::string text = fmt::format("{} {}/{}  {}{}{}  {}", unit_, done, total_, detail,
                                       detail.empty() ? "" : "  ", speed, time);
  if (has_progress_listener()) {
    report_progress(text, done, total_);
  } else if (terminal_ && !last) {
    set_status_line(with_bar(printable(text), static_cast<double>(done) / static_cast<double>(total_)));
  } else {
    set_status_line("");
    log_line(text);
  }
}

}  // namespace shardseg
