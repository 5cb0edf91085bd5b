#include "core/log.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <utility>

#include "core/fail.h"
#include "core/text.h"
#include "shardseg/host.h"

namespace shardseg {
namespace {

constexpr const char* kEraseLine = "\r\033[K";

bool speaker = true;
std::mutex terminal;
std::string status_line;
Listener listener;

int stdout_error = 0;

void write_to(std::FILE* stream, const std::string& text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size();
  if ((std::fflush(stream) != 0 || !written) && stream == stdout) stdout_error = errno;
}

}  // namespace

void set_speaker(bool speaks) { speaker = speaks; }

void log_line(const std::string& line) {
  if (!speaker) return;
  const std::lock_guard lock(terminal);
  if (listener.on_message) return listener.on_message(printable(line));
  write_to(stderr, (status_line.empty() ? "" : kEraseLine) + printable(line) + "\n" + status_line);
}

Listener set_listener(Listener next) {
  const std::lock_guard lock(terminal);
  return std::exchange(listener, std::move(next));
}

bool has_progress_listener() {
  const std::lock_guard lock(terminal);
  return listener.on_progress != nullptr;
}

void report_progress(const std::string& text, int64_t done, int64_t total) {
  const std::lock_guard lock(terminal);
  if (speaker && listener.on_progress) listener.on_progress(printable(text), done, total);
}

void set_status_line(const std::string& text) {
  const std::lock_guard lock(terminal);
  if (!speaker || text == status_line) return;
  status_line = text;
  write_to(stderr, kEraseLine + text);
}

void print_result(const std::string& text) {
  if (speaker) write_to(stdout, printable(text) + "\n");
}

void require_printed() {
  if (stdout_error == 0) return;
  fail("Cannot write to the standard output: {}. Check where it goes.", std::strerror(stdout_error));
}

}  // namespace shardseg
