#pragma once

#include "core/stopwatch.h"
#include "infer/metrics/summary.h"
#include "report/run_report.h"
#include "report/tensorboard.h"
#include "train/setup.h"

namespace shardseg::training {

/// Writes what a run shows of itself: metrics.jsonl, run.json, TensorBoard events and the report. One rank
/// has it.
class RunLog {
 public:
  RunLog(const std::filesystem::path& run, Setup& setup, int64_t done_steps);

  /// `seconds` and `data_seconds` are for this step alone.
  void add_step(int64_t step, const kernels::StepRecord& record, double seconds, double data_seconds);
  void add_validation(int64_t step, const infer::Summary& summary, double seconds);
  /// Refreshes the report if it is due.
  void tick();

  /// The largest of any rank.
  void set_memory(const StepEstimate& planned, size_t peak_resident);
  void set_status(const std::string& status, const std::string& reason = "");

 private:
  void add_line(const Json& line);

  std::filesystem::path run_;
  Setup& setup_;
  report::TensorBoardWriter events_;
  report::RunReport report_;
  Stopwatch since_refresh_;
  double refresh_seconds_ = 0;
  StepEstimate planned_;
  size_t peak_resident_ = 0;
};

}  // namespace shardseg::training
