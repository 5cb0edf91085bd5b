#pragma once

#include <string>

#include "exec/command.h"

namespace shardseg::exec {

/// Follows a recording on made-up addresses, and describes the first command that
///
/// - reads bytes of a buffer that nothing has written;
/// - reaches outside its buffer, or writes to a constant;
/// - uses a buffer that was released, so that the arena may have given its memory to another;
/// - meets work of another stream that nothing has waited for, where one of the two writes;
/// - or runs on another stream past the release of its buffer, or past the program's end.
///
/// The verdict holds for any packing of the arena and any order of the streams. Memory that the recorder was
/// handed counts as written. It takes a bit per byte of the live buffers, so it is for tests and debugging.
std::optional<std::string> first_fault(const Recording& recording);

}  // namespace shardseg::exec
