#pragma once

#include <nlohmann/json_fwd.hpp>

namespace shardseg {

/// Keeps keys in their order. Headers include this file, since the full one is slow to compile.
using Json = nlohmann::ordered_json;

}  // namespace shardseg
