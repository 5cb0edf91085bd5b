#pragma once

#include <functional>
#include <string>
#include <vector>

#include "shardseg/group.h"

namespace shardseg::data {

/// Does one task, and returns its result. It gets consecutive tasks, so it may keep a file open between them.
using Worker = std::function<std::string(int64_t task)>;

/// Shares tasks out by weight over the ranks and a few threads of each, and gives every rank all results in
/// order. A long wait shows its progress as `doing`.
std::vector<std::string> share_tasks(const std::vector<int64_t>& weights, const Group& group,
                                     const std::string& doing, const std::function<Worker()>& make_worker);

}  // namespace shardseg::data
