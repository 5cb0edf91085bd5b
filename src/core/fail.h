#pragma once

#include <fmt/core.h>

#include "shardseg/error.h"

namespace shardseg {

/// Turns down bad usage, config or input. Give the cause, then the remedy.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a failure while running.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace shardseg
