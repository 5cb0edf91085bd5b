#pragma once

#include <map>
#include <string>

#include "exec/command.h"

namespace shardseg::exec {

/// Names for the memory that a recorder was handed, by where each part starts.
using MemoryNames = std::map<const void*, std::string>;

/// A table of a recording on made-up addresses: a line per command, with its cost and what it reads and
/// writes.
std::string listing_of(const Recording& recording, const ConvolutionPlanner& planner,
                       const MemoryNames& names);

}  // namespace shardseg::exec
