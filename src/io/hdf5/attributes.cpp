#include "core/json.h"
#include "io/fields.h"
#include "io/hdf5/library.h"

namespace shardseg::io::hdf5 {
namespace {

constexpr hssize_t kLongestList = 64;
constexpr size_t kLongestText = 1 << 16;

Json texts_of(hid_t attribute, hid_t type, size_t count) {
  Json texts = Json::array();
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    if (H5Aread(attribute, type, pointers.data()) < 0) return {};
    for (char* pointer : pointers) {
      texts.push_back(pointer != nullptr ? pointer : "");
      H5free_memory(pointer);
    }
    return texts;
  }
  const size_t width = H5Tget_size(type);
  if (width > kLongestText) return {};
  std::string bytes(count * width, '\0');
  if (H5Aread(attribute, type, bytes.data()) < 0) return {};
  for (size_t i = 0; i < count; ++i) texts.push_back(trimmed(bytes.substr(i * width, width).c_str()));
  return texts;
}

Json value_of(hid_t attribute) {
  const Handle type(H5Aget_type(attribute));
  const Handle space(H5Aget_space(attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(space);
  if (count < 1 || count > kLongestList) return {};
  Json list;
  if (const H5T_class_t kind = H5Tget_class(type); kind == H5T_STRING) {
    list = texts_of(attribute, type, count);
  } else if (kind == H5T_INTEGER || kind == H5T_FLOAT) {
    std::vector<double> numbers(count);
    if (H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()) >= 0) list = numbers;
  }
  return list.size() == 1 ? list[0] : list;
}

}  // namespace

Json read_attributes(hid_t object) {
  Json attributes = Json::object();
  const auto add = [](hid_t owner, const char* name, const H5A_info_t* /*info*/, void* found) -> herr_t {
    const Handle attribute(H5Aopen(owner, name, H5P_DEFAULT));
    if (attribute.valid()) add_member(*static_cast<Json*>(found), name, value_of(attribute));
    return 0;
  };
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &attributes);
  return attributes;
}

bool write_attributes(hid_t object, const Json& attributes) {
  const Handle text_type(H5Tcopy(H5T_C_S1));
  H5Tset_size(text_type, H5T_VARIABLE);
  for (const auto& [name, value] : attributes.items()) {
    if (value.is_object()) continue;
    std::vector<double> numbers;
    std::vector<const char*> texts;
    for (const Json& entry : value) {
      if (entry.is_string()) texts.push_back(entry.get_ref<const std::string&>().c_str());
      if (entry.is_number()) numbers.push_back(entry.get<double>());
    }
    const hsize_t count = value.size();
    const Handle space(value.is_array() ? H5Screate_simple(1, &count, nullptr) : H5Screate(H5S_SCALAR));
    const hid_t type = texts.empty() ? H5T_NATIVE_DOUBLE : hid_t{text_type};
    const Handle attribute(H5Acreate2(object, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
    if (H5Awrite(attribute, type, texts.empty() ? static_cast<void*>(numbers.data()) : texts.data()) < 0)
      return false;
  }
  return true;
}

}  // namespace shardseg::io::hdf5
