#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "shardseg/group.h"

namespace shardseg::test {

/// The ranks that run this suite.
const Group& world();
/// Runs `body` on the first `ranks` ranks, as a group of their own.
void on_ranks(int ranks, const std::function<void(const Group&)>& body);

std::filesystem::path source_folder();

/// The message of the InputError that `body` throws, or "not refused".
std::string refusal(const std::function<void()>& body);

/// A folder that the ranks of `group` share, and that goes with this object.
class ScratchFolder {
 public:
  explicit ScratchFolder(Group group = {});
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  Group group_;
  std::filesystem::path path_;
};

}  // namespace shardseg::test
