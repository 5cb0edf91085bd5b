// Finds the arrays in an HDF5 file.
#include "io/hdf5/file.h"

#include "core/json.h"
#include "core/text.h"
#include "io/bytes/source.h"
#include "io/checks.h"
#include "io/formats.h"
#include "io/samples.h"

namespace shardseg::io {
namespace hdf5 {
namespace {

Handle open_container(const fs::path& path) {
  open_file(path);  // For its messages, and since the library would wait for a named pipe.
  const Handle access = file_access();
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  if (file.valid()) return file;
  const std::string cause = last_error();
  if (cause.find("signature") != cause.npos)
    refuse("{} is not an HDF5 file. Check its ending, or copy it again.", path.string());
  if (cause.find("already open") != cause.npos)
    refuse("{} is still open for writing. Close it there, or run h5clear -s on it.", path.string());
  refuse_damaged(path, "libhdf5 says \"" + cause + "\"");
}

std::vector<ListedArray> list_group(const fs::path& path, hid_t group) {
  std::vector<ListedArray> found;
  const auto add = [](hid_t root, const char* name, const H5L_info_t* /*link*/, void* list) -> herr_t {
    const Handle object(H5Oopen(root, name, H5P_DEFAULT));
    if (!object.valid() || H5Iget_type(object) != H5I_DATASET) return 0;
    const int axes = H5Sget_simple_extent_ndims(Handle(H5Dget_space(object)));
    if (axes > 0 && sample_type_of(Handle(H5Dget_type(object))))
      static_cast<std::vector<ListedArray>*>(list)->push_back({name, static_cast<size_t>(axes)});
    return 0;
  };
  if (H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, add, &found) < 0)
    refuse_damaged(path, "libhdf5 says \"" + last_error() + "\"");
  return found;
}

struct Place {
  fs::path file_path;
  fs::path inner;  // From "/" on.
  Handle file;
  Handle object;

  explicit Place(const fs::path& path) {
    const InnerPath parts = inside_container(path).value_or(InnerPath{path});
    file_path = parts.container;
    file = open_container(file_path);
    go_to(fs::path("/") / parts.inner);
  }

  void go_to(const fs::path& name) {
    inner = name;
    object = Handle(H5Oopen(file, inner.c_str(), H5P_DEFAULT));
    if (object.valid()) return;
    std::vector<std::string> names = image_names(list_group(file_path, file));
    names.resize(std::min<size_t>(names.size(), 20));
    refuse("{} has no array '{}' that can be opened. Name one of those that it holds: {}.",
           file_path.string(), inner.relative_path().string(), names.empty() ? "none" : join(names));
  }
};

}  // namespace

std::optional<SampleType> sample_type_of(hid_t type) {
  const auto bytes = static_cast<int64_t>(H5Tget_size(type));
  switch (H5Tget_class(type)) {
    case H5T_FLOAT: return sample_type('f', bytes);
    case H5T_INTEGER: return sample_type(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', bytes);
    case H5T_ENUM: return sample_type_of(Handle(H5Tget_super(type)));  // As h5py stores booleans.
    default: return std::nullopt;
  }
}

Dataset open_dataset(const fs::path& path) {
  Place place(path);
  if (H5Iget_type(place.object) == H5I_GROUP)
    place.go_to(place.inner / choose_array(path, list_group(path, place.object)));
  if (H5Iget_type(place.object) != H5I_DATASET) refuse_unsupported(path, "no array");
  Dataset dataset{place.file_path / place.inner.relative_path(), std::move(place.object)};
  dataset.attributes.push_back(read_attributes(dataset.handle));
  for (fs::path above = place.inner; above.has_relative_path();) {
    above = above.parent_path();
    dataset.attributes.push_back(read_attributes(Handle(H5Oopen(place.file, above.c_str(), H5P_DEFAULT))));
  }
  return dataset;
}

}  // namespace hdf5

std::vector<ListedArray> list_hdf5(const fs::path& path) {
  const hdf5::Lock lock;
  const hdf5::Place place(path);
  if (H5Iget_type(place.object) != H5I_GROUP) return {};
  return hdf5::list_group(path, place.object);
}

}  // namespace shardseg::io
