#include "infer/output/result_files.h"

#include "core/digest.h"
#include "core/fail.h"

namespace shardseg::infer {
namespace {

fs::path lock_of(const fs::path& file) {
  return file.parent_path() / fmt::format("{}-{}", kLockFile, Digest().add(file.filename().string()).text());
}

}  // namespace

ResultFiles::ResultFiles(const std::vector<ResultFile>& files) : lock_(lock_of(files.at(0).path)) {
  for (const auto& [path, kind] : files) {
    std::error_code error;
    const fs::file_status status = fs::symlink_status(path, error);
    if (!fs::status_known(status) || !path.has_filename()) {
      refuse("{} cannot be the name of a file. Choose another --out.", path.string());
    }
    const bool is_blank = fs::is_regular_file(status) && fs::file_size(path, error) == 0;
    if (fs::exists(status) && !is_blank && !is_own(path, kind)) refuse_to_replace(path);
    const bool of_a_run = kind == OwnFile::plan && path.filename() == "config.json";
    if (of_a_run && says_it_is_a_run(path.parent_path())) refuse_to_replace(path);
    clear_pending(path.parent_path(), path.filename());
  }
}

}  // namespace shardseg::infer
