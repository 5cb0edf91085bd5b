#include "io/tiff/file.h"

#include "io/bytes/source.h"
#include "io/checks.h"

namespace shardseg::io::tiff {
namespace {

int keep_message(TIFF* /*file*/, void* message, const char* /*module*/, const char* format,
                 va_list arguments) {
  std::array<char, 300> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (message != nullptr) *static_cast<std::string*>(message) = text.data();
  return 1;
}

}  // namespace

File::File(const fs::path& path, const char* mode, fs::path name)
    : name_(std::move(name)), writing_(mode[0] != 'r') {
  if (!writing_) size_ = open_file(path)->size();
  TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
  if (options == nullptr) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options, keep_message, &message_);
  TIFFOpenOptionsSetWarningHandlerExtR(options, keep_message, nullptr);
  if (!writing_) TIFFOpenOptionsSetMaxSingleMemAlloc(options, std::max<int64_t>(4 * size_, 64 << 20));
  handle_ = TIFFOpenExt(path.c_str(), mode, options);
  TIFFOpenOptionsFree(options);
  check(handle_ != nullptr);
}

File::~File() { TIFFClose(handle_); }

void File::check(bool succeeded) const {
  if (succeeded) return;
  if (writing_) fail_to_write(name_, errno != 0 ? errno : EIO);
  refuse_damaged(name_, message_.empty() ? "a page cannot be read" : "libtiff says \"" + message_ + "\"");
}

}  // namespace shardseg::io::tiff
