#pragma once

#include <string_view>

#include "core/json.h"

namespace shardseg {

/// The library's message without its "[json.exception...]" tag, and cut short where it quotes much.
inline std::string_view cause_of(const Json::exception& error) {
  const std::string_view what = error.what();
  return what.substr(what.find("] ") + 2, 300);
}

}  // namespace shardseg
