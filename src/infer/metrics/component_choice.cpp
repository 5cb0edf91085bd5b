#include "infer/metrics/component_choice.h"

#include "core/log.h"

namespace shardseg::infer {
namespace {

/// Fewer cannot show that a structure is always one piece.
constexpr int64_t kFewestCases = 3;
constexpr double kLeastGain = 0.001;
/// A filter that drops more of what was found rightly meets structures of several pieces.
constexpr double kMostLost = 0.02;

}  // namespace

std::vector<int> classes_in_one_piece(const data::LabelSet& labels, const Summary& plain,
                                      const Summary& filtered) {
  std::vector<int> classes;
  for (size_t s = 0; s < plain.structures.size(); ++s) {
    int64_t cases = 0;
    double lost = 0;
    for (size_t i = 0; i < plain.cases.size(); ++i) {
      const auto found = static_cast<double>(plain.cases[i].scores[s].true_positive);
      if (found == 0) continue;
      ++cases;
      lost += 1 - static_cast<double>(filtered.cases[i].scores[s].true_positive) / found;
    }
    const double before = plain.mean_dice(s).value_or(1);
    const double after = filtered.mean_dice(s).value_or(0);
    if (cases < kFewestCases || lost > kMostLost * static_cast<double>(cases) || after < before + kLeastGain)
      continue;
    classes.push_back(labels.class_of(static_cast<float>(plain.structures[s].values[0])).value());
    inform("The model keeps the largest component of '{}': that takes its Dice from {:.4f} to {:.4f}.",
           plain.structures[s].name, before, after);
  }
  return classes;
}

}  // namespace shardseg::infer
