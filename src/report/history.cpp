#include "report/history.h"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace shardseg::report {
namespace {

double or_zero(double value) { return std::isfinite(value) ? value : 0; }

}  // namespace

void History::catch_up(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string line;
  if (!last_line_.empty() && !(std::getline(stream.seekg(last_line_start_), line) && line == last_line_)) {
    *this = {};
    stream.clear();
    stream.seekg(0);
  }
  int64_t position = last_line_.empty() ? 0 : last_line_start_ + static_cast<int64_t>(last_line_.size()) + 1;
  for (; std::getline(stream, line) && !stream.eof(); position += static_cast<int64_t>(line.size()) + 1) {
    const auto parsed = parse_metrics_line(line);
    if (!parsed) continue;
    add(*parsed);
    last_line_ = line;
    last_line_start_ = position;
  }
}

void History::add(const MetricsLine& line) {
  const auto step = static_cast<double>(line.step);
  if (line.is_step()) {
    steps = line.step;
    loss.add(step, line["loss"]);
    lr.add(step, line["lr"]);
    gradient_norm.add(step, line["grad_norm"]);
    loss_scale.add(step, line["loss_scale"]);
    if (line["skipped"] != 1) underflow.add(step, line["underflow"]);
    step_seconds.add(step, line["seconds"]);
    waiting_seconds.add(step, line["data_seconds"]);
    total_step_seconds += or_zero(line["seconds"]);
    total_waiting_seconds += or_zero(line["data_seconds"]);
    if (line["skipped"] == 1) add_skip(line.step);
    return;
  }
  dice.add(step, line["val_dice"]);
  total_validation_seconds += or_zero(line["val_seconds"]);
  score.add(step, line["val_score"]);
  f1.add(step, line["val_f1"]);
  rand_error.add(step, line["val_rand_error"]);
  if (const double judged = line[line.numbers.contains("val_score") ? "val_score" : "val_dice"];
      judged > best_dice) {
    best_dice = judged;
    best_step = line.step;
  }
  for (const auto& [name, score] : line.class_dice) {
    const auto [place, is_new] = class_places_.try_emplace(name, class_dice.size());
    if (is_new) class_dice.push_back({name, {}});
    class_dice[place->second].second.add(step, score);
  }
}

void History::add_skip(int64_t step) {
  if (skipped++ % skip_stride_ != 0) return;
  if (skipped_steps.size() == kMostSkipsKept) {
    for (size_t i = 0; i < kMostSkipsKept / 2; ++i) skipped_steps[i] = skipped_steps[2 * i];
    skipped_steps.resize(kMostSkipsKept / 2);
    skip_stride_ *= 2;
  }
  skipped_steps.push_back(step);
}

}  // namespace shardseg::report
