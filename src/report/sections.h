#pragma once

#include <string>

#include "infer/metrics/summary.h"
#include "report/history.h"
#include "report/run_files.h"

// The parts of report.html, as markup. A part with nothing to show is empty.

namespace shardseg::report {

std::string curve_cards(const History& history, const RunFacts& facts);
/// Time, memory and the shard layout.
std::string resource_cards(const History& history, const RunFacts& facts);
/// Scores per structure and case, and slices of the best, median and worst case.
std::string validation_cards(const infer::Summary& summary, const RunFacts& facts);

extern const char* const kStyleSheet;

}  // namespace shardseg::report
