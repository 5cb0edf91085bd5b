#pragma once

#include "core/json.h"

// Reading metadata that may hold anything.
namespace shardseg::io {

/// Null where `object` is none, or lacks the key.
inline const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  return object.is_object() && object.contains(key) ? object.at(key) : kNull;
}

inline std::string text(const Json& value, const std::string& otherwise = "") {
  return value.is_string() ? value.get<std::string>() : otherwise;
}

}  // namespace shardseg::io
