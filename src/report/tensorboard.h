#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace shardseg::report {

/// Writes an event file in RUN/tensorboard. One rank uses it.
class TensorBoardWriter {
 public:
  /// `done_steps` is where a resumed run continues. TensorBoard drops what earlier files hold beyond it.
  explicit TensorBoardWriter(const std::filesystem::path& run, int64_t done_steps = 0);

  /// Records the numbers in lines of metrics.jsonl.
  void add(const std::vector<std::string>& lines);

 private:
  std::filesystem::path file_;
};

}  // namespace shardseg::report
