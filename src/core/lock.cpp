#include "core/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "core/stop.h"

namespace shardseg {
namespace {

constexpr std::string_view kSignature = "shardseg lock 1 ";

[[noreturn]] void refuse_folder(const fs::path& folder, int code) {
  refuse("Cannot write in {}: {}. Mend that, or choose another --out.",
         folder.empty() ? "." : folder.string(), std::strerror(code));
}

}  // namespace

Lock::Lock(fs::path file, const std::string& purpose) : file_(std::move(file)) {
  for (fs::path folder = file_.parent_path(); !folder.empty() && !is_taken(folder);
       folder = folder.parent_path()) {
    made_.push_back(folder);
  }
  try {
    while (!take(fmt::format("{}{}\n", kSignature, purpose), !purpose.empty())) {
      close(std::exchange(descriptor_, -1));
      stop_if_requested();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  } catch (...) {
    release();
    throw;
  }
}

Lock::~Lock() { release(); }

bool Lock::take(const std::string& note, bool waits) {
  const fs::path folder = file_.parent_path();
  make_folder(folder);
  require_writable(folder);
  descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  const bool created = descriptor_ >= 0;
  if (!created && errno == EEXIST) {
    descriptor_ = open(file_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor_ < 0 && errno == ENOENT) return false;
    if (descriptor_ < 0) refuse("Cannot open {}: {}. Move it away.", file_.string(), std::strerror(errno));
  }
  if (descriptor_ < 0) refuse_folder(folder, errno);

  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) {
      const std::string theirs = content();
      // A job that has only just taken the lock has not stated its purpose yet.
      blank_notes_ = theirs.empty() ? blank_notes_ + 1 : 0;
      if (!waits || (theirs != note && !theirs.empty()) || blank_notes_ > 10) {
        refuse("Another job is writing in {}. Wait for it to end, or choose another --out.",
               folder.empty() ? "." : folder.string());
      }
      if (waits_++ == 0) inform("Waiting for another job in {}.", folder.string());
      return false;
    }
    warn("this file system has no locks, so nothing keeps a second job out of {}.", folder.string());
  }
  // The job before may have removed the file since it was opened.
  struct stat opened {};
  struct stat named {};
  if (fstat(descriptor_, &opened) != 0) refuse_folder(folder, errno);
  if (stat(file_.c_str(), &named) != 0 || named.st_ino != opened.st_ino) return false;

  removes_file_ = created || content().starts_with(kSignature);
  if (removes_file_ && (pwrite(descriptor_, note.data(), note.size(), 0) < 0 ||
                        ftruncate(descriptor_, std::ssize(note)) != 0)) {
    refuse_folder(folder, errno);
  }
  return true;
}

std::string Lock::content() const {
  std::string text(256, '\0');
  text.resize(std::max<ssize_t>(pread(descriptor_, text.data(), text.size(), 0), 0));
  return text;
}

void Lock::release() {
  if (removes_file_) unlink(file_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
  for (const fs::path& folder : made_) rmdir(folder.c_str());
}

void require_writable(const fs::path& folder) {
  if (access((folder / ".").c_str(), W_OK | X_OK) != 0 && (errno != ENOENT || is_taken(folder)))
    refuse_folder(folder, errno);
}

bool holds_only_its_lock(const fs::path& folder) {
  return names_in(folder) == std::vector<std::string>{kLockFile};
}

}  // namespace shardseg
