#pragma once

#include <filesystem>
#include <memory>

namespace shardseg::report {

/// Keeps a run's report.html in step with its other files. One rank uses it.
class RunReport {
 public:
  explicit RunReport(std::filesystem::path run);
  ~RunReport();
  RunReport(const RunReport&) = delete;
  RunReport& operator=(const RunReport&) = delete;

  /// Reads what metrics.jsonl has gained since the last call, and writes the page. A part whose file is
  /// missing or damaged is left out. Throws only if the page cannot be written.
  void refresh();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardseg::report
