#pragma once

#include <future>

#include "core/stopwatch.h"
#include "infer/metrics/summary.h"
#include "report/run_report.h"
#include "report/tensorboard.h"
#include "shardseg/trainer.h"
#include "train/setup.h"

namespace shardseg::training {

constexpr int kRunFormatVersion = 1;

/// Writes what a run shows of itself: metrics.jsonl, run.json, TensorBoard events and the report. One rank
/// has it.
class RunLog {
 public:
  RunLog(const TrainOptions& options, Setup& setup, int64_t done_steps, bool fits_steps);

  /// The steps after `done`. `seconds` and `data_seconds` are for each of them.
  void add_steps(int64_t done, const std::vector<kernels::StepRecord>& records, double seconds,
                 double data_seconds);
  void add_validation(int64_t step, const infer::Summary& summary, double seconds);
  /// Starts to refresh the report on a thread, if that is due. Throws if the last refresh failed.
  void tick();

  /// The largest of any rank.
  void set_memory(const StepEstimate& planned, size_t peak_resident);
  void set_status(const std::string& status, const std::string& reason = "");

 private:
  void add_lines(const std::vector<std::string>& lines, const std::function<void(const Metrics&)>& callback);

  const TrainOptions& options_;
  std::filesystem::path run_;
  Setup& setup_;
  report::TensorBoardWriter events_;
  report::RunReport report_;
  Stopwatch since_refresh_;
  bool fits_steps_;
  StepEstimate planned_;
  size_t peak_resident_ = 0;
  std::future<void> refreshing_;  // Last, so that it ends before the report goes.
};

}  // namespace shardseg::training
