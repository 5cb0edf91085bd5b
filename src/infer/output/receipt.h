#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace shardseg::infer {

/// A note in the output folder of what a case's results were made from, and of what they held. A second run
/// can then skip the case, and tell its own files from the user's.
class Receipt {
 public:
  using Action = std::function<void(const std::filesystem::path&)>;

  /// A note that is missing, damaged or of another version vouches for nothing.
  Receipt(const std::filesystem::path& folder, const std::string& name);

  /// Empty unless the results were completed, and no later job has set out to replace them.
  const std::string& origin() const { return origin_; }
  /// Whether `file` still is what was signed as the result at `index`.
  bool vouches_for(size_t index, const std::filesystem::path& file) const;
  /// Whether the volume was written under this receipt, signed or not, and has gained nothing since.
  bool owns(const std::filesystem::path& file) const;

  void revoke();
  /// Has `write` make the volume out of sight, notes its digest, and only then moves it to `file`. So even
  /// what a killed job leaves is known as its own. `make_way` gets any other file that has one of its names.
  void place(const std::filesystem::path& file, const Action& write, const Action& make_way);
  /// The same for a volume that has been made already.
  void take(const std::filesystem::path& staged, const std::filesystem::path& file, const Action& make_way);
  /// Of the volumes that this object has placed, the last one first.
  void sign(const std::string& origin);
  /// Takes on a volume that is known to be shardseg's by other means.
  void adopt(const std::filesystem::path& file);

 private:
  void note(const std::string& digest);
  void write();

  std::filesystem::path path_;
  std::string origin_;
  std::vector<std::string> signed_;
  std::vector<std::string> unsigned_;
  std::vector<std::string> placed_;
};

/// The volume's own path, and the file beside it where a header keeps its voxels.
std::vector<std::filesystem::path> parts_of(const std::filesystem::path& volume);

}  // namespace shardseg::infer
