#include "core/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"

namespace shardseg {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kLogSeconds = 10;
constexpr int64_t kWidestBar = 30;

int64_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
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
    : unit_(std::move(unit)), total_(total), first_(done), terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() { set_status_line(""); }

void Progress::update(int64_t done, const std::string& detail) {
  const bool last = done >= total_;
  if (shown_ && !last && since_shown_.seconds() < (terminal_ ? kRedrawSeconds : kLogSeconds)) return;
  shown_ = true;
  since_shown_.lap();

  const double each = elapsed_.seconds() / static_cast<double>(std::max<int64_t>(done - first_, 1));
  const std::string speed =
      each < 1 ? fmt::format("{:.1f} {}s/s", 1 / each, unit_) : fmt::format("{:.1f} s/{}", each, unit_);
  const std::string time = last ? "took " + format_duration(elapsed_.seconds())
                                : format_duration(each * static_cast<double>(total_ - done)) + " left";
  const std::string text = fmt::format("{} {}/{}  {}{}{}  {}", unit_, done, total_, detail,
                                       detail.empty() ? "" : "  ", speed, time);
  if (terminal_ && !last) {
    set_status_line(with_bar(printable(text), static_cast<double>(done) / static_cast<double>(total_)));
  } else {
    set_status_line("");
    log_line(text);
  }
}

}  // namespace shardseg
