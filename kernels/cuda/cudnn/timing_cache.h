#pragma once

#include <filesystem>
#include <optional>

#include "kernels/cuda/cudnn/operation.h"

namespace shardseg::kernels::cudnn {

/// The fastest engine of each call, as a small file. The first to write one wins, so all ranks and jobs that
/// share the folder use the same engine, and a rerun gives the same bits.
class TimingCache {
 public:
  /// `root` is empty for the user's cache folder. `setup` names all else that the engines depend on.
  TimingCache(const std::string& root, const std::string& setup);

  /// An engine's rank. Empty if the entry is missing or damaged.
  std::optional<int64_t> find(const Call& call) const;
  /// Returns the rank that stands, which another writer may have settled first.
  int64_t settle(const Call& call, int64_t rank);

 private:
  std::filesystem::path folder_;
  bool warned_ = false;
};

}  // namespace shardseg::kernels::cudnn
