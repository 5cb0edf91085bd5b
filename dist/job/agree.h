#pragma once

#include <algorithm>
#include <numeric>

#include "core/stop.h"
#include "shardseg/error.h"
#include "shardseg/group.h"

namespace shardseg::dist {

inline bool on_any_rank(const Group& group, bool mine) {
  const std::vector<char> all = group.all_gather_value<char>(mine ? 1 : 0);
  return std::count(all.begin(), all.end(), 1) > 0;
}

inline int64_t sum_over(const Group& group, int64_t mine) {
  const std::vector<int64_t> all = group.all_gather_value(mine);
  return std::accumulate(all.begin(), all.end(), int64_t{0});
}

/// Runs `work`, and throws on all ranks of `group` the InputError or Stopped that any of them met, so that
/// they go on together: to the next case, or to a checkpoint.
template <class Work>
void agree(const Group& group, Work work) {
  const std::string stopped(1, '\0');
  std::string problem;
  try {
    work();
  } catch (const InputError& error) {
    problem = error.what();
  } catch (const Stopped&) {
    problem = stopped;
  }
  const std::vector<std::string> problems = group.all_gather(problem);
  if (std::count(problems.begin(), problems.end(), stopped) > 0) throw Stopped();
  for (const std::string& text : problems) {
    if (!text.empty()) throw InputError(text);
  }
}

}  // namespace shardseg::dist
