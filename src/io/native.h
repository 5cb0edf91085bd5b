#pragma once

#include <map>
#include <string_view>

#include "io/volume.h"

namespace shardseg::io {

/// A `native_header` made of named texts, for formats whose header is no block of bytes.
class NativeFields {
 public:
  NativeFields() = default;
  /// Empty unless `info` was read from the format that `tag` marks.
  NativeFields(std::string_view tag, const VolumeInfo& info);

  std::string encoded(std::string_view tag) const;
  /// Empty if it is missing.
  std::string get(const std::string& name) const;
  void set(const std::string& name, std::string_view text);

  /// Notes the geometry that the fields give, so that a writer can tell whether they still hold.
  void stand_for(const Geometry& geometry);
  bool stands_for(const Geometry& geometry) const;

 private:
  std::map<std::string, std::string> fields_;
};

}  // namespace shardseg::io
