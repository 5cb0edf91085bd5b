#include "io/native.h"

#include <fmt/ranges.h>

#include "io/fields.h"

namespace shardseg::io {
namespace {

std::string spelt(const Geometry& geometry) {
  return fmt::format("{} {} {} {}", geometry.spacing.value_or(Double3{}), to_string(geometry.unit),
                     geometry.direction.value_or(std::array<Double3, 3>{}), geometry.origin);
}

}  // namespace

NativeFields::NativeFields(std::string_view tag, const VolumeInfo& info) {
  if (!info.native_header.starts_with(tag)) return;
  for (const std::string& field : split(info.native_header.substr(tag.size()), {"\0", 1})) {
    const size_t sign = field.find('=');
    fields_[field.substr(0, sign)] = field.substr(sign + 1);
  }
}

std::string NativeFields::encoded(std::string_view tag) const {
  std::string bytes(tag);
  for (const auto& [name, text] : fields_) bytes += name + '=' + text + '\0';
  return bytes;
}

std::string NativeFields::get(const std::string& name) const {
  const auto found = fields_.find(name);
  return found == fields_.end() ? "" : found->second;
}

void NativeFields::set(const std::string& name, std::string_view text) {
  fields_[name] = text.substr(0, text.find('\0'));
}

void NativeFields::stand_for(const Geometry& geometry) { set("geometry", spelt(geometry)); }
bool NativeFields::stands_for(const Geometry& geometry) const { return get("geometry") == spelt(geometry); }

}  // namespace shardseg::io
