#pragma once

#include "shardseg/error.h"
#include "shardseg/group.h"

namespace shardseg::infer {

/// Runs `work`, and throws on all ranks of `group` the InputError that any of them met, so that they can go
/// on to the next case together.
template <class Work>
void agree(const Group& group, Work work) {
  std::string problem;
  try {
    work();
  } catch (const InputError& error) {
    problem = error.what();
  }
  for (const std::string& text : group.all_gather(problem)) {
    if (!text.empty()) throw InputError(text);
  }
}

}  // namespace shardseg::infer
