#pragma once

#include "infer/metrics/judge.h"
#include "shardseg/config.h"

namespace shardseg::infer {

/// Scores every prediction against the truth of the same name. Each of `predictions` is a file, a folder or a
/// run, and their cases are pooled. `truth` is a file, a folder or a data set, which is read as training
/// would read it with the data keys of `config`, or else of the run. Unless `options` has labels, they are
/// the run's or the data set's. Collective: the ranks share out the cases.
Summary evaluate(const Group& world, const std::vector<std::filesystem::path>& predictions,
                 const std::filesystem::path& truth, JudgeOptions options, const Config& config = {});

}  // namespace shardseg::infer
