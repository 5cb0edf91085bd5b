#pragma once

#include "data/dataset/case_files.h"
#include "shardseg/config/data.h"

// A container, or a patient's folder, holds the volumes of one case under names that tell their roles.
namespace shardseg::data {

class Members {
 public:
  /// Throws InputError if a container cannot be read. What is neither has no members.
  explicit Members(std::filesystem::path holder);

  size_t size() const { return paths_.size(); }
  bool has(const std::string& key) const;
  bool has_label(const std::string& key) const;

  /// Those that `key` names, with commas between channels, or else the obvious ones. Both throw InputError.
  std::vector<std::filesystem::path> images(const std::string& key, const std::string& label_key = "") const;
  std::filesystem::path label(const std::string& key) const;

  /// The case, with any refusal as its problem.
  CaseFiles as_case(const DataConfig& config) const;
  /// The keys that name these members.
  std::string key_of(const std::vector<std::filesystem::path>& members) const;

 private:
  std::vector<std::filesystem::path> find(const std::string& key) const;
  std::vector<std::filesystem::path> obvious_labels() const;
  [[noreturn]] void refuse_choice(const char* role, const std::string& key) const;

  std::filesystem::path holder_;
  bool is_container_ = false;
  std::multimap<std::string, std::filesystem::path> paths_;  // By key.
};

/// Follows the keys into those of the case's volumes that are containers. Returns whether there was one.
bool enter_containers(CaseFiles& files, const DataConfig& config);

}  // namespace shardseg::data
