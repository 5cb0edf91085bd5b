#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "infer/segment/member.h"

namespace shardseg {

/// A note in the output folder of what a case's results were made from, so that a second run can skip it.
class Receipt {
 public:
  /// A note that is missing, damaged or of another version vouches for nothing.
  Receipt(const std::filesystem::path& folder, const std::string& name);

  /// Whether `origin` made these files, and none has changed since.
  bool vouches_for(const std::string& origin, const std::vector<std::filesystem::path>& files) const;
  /// Whether `predict` has written this case here, or begun to.
  bool exists() const { return std::filesystem::exists(path_); }

  /// Before writing, so that a job that is killed vouches for nothing.
  void revoke() const { sign("", {}); }
  void sign(const std::string& origin, const std::vector<std::filesystem::path>& files) const;

 private:
  std::filesystem::path path_;
};

/// Of the models, and of every setting that changes a result by more than the order of sums does.
std::string digest_of_recipe(const std::vector<Member>& members, const Config& config);
/// Of every byte in the volumes' files. Throws InputError if one cannot be read.
std::string digest_of_volumes(const std::vector<std::filesystem::path>& volumes);

}  // namespace shardseg
