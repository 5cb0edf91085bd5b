#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "infer/segment/member.h"

namespace shardseg::infer {

/// A note in the output folder of what a case's results were made from, and of what they held. A second run
/// can then skip the case, and tell its own files from the user's.
class Receipt {
 public:
  /// A note that is missing, damaged or of another version vouches for nothing.
  Receipt(const std::filesystem::path& folder, const std::string& name);

  const std::string& origin() const { return origin_; }
  /// Whether `file` still is what was signed as the result at `index`.
  bool vouches_for(size_t index, const std::filesystem::path& file) const;

  /// Forgets the origin before writing, so that a job that is killed leaves no case to skip.
  void revoke();
  void sign(const std::string& origin, const std::vector<std::filesystem::path>& files);

 private:
  void write() const;

  std::filesystem::path path_;
  std::string origin_;
  std::vector<std::string> digests_;
};

/// Of the models, and of every setting that changes a result by more than the order of sums does.
std::string digest_of_recipe(const std::vector<Member>& members, const Config& config);
/// Of every byte in the volumes' files. Throws InputError if one cannot be read.
std::string digest_of_volumes(const std::vector<std::filesystem::path>& volumes);

}  // namespace shardseg::infer
