#include "core/json.h"
#include "io/arrays/chunked_writer.h"
#include "io/formats.h"
#include "io/hdf5/library.h"

namespace shardseg::io {
namespace {

using hdf5::Handle;
using Sizes = std::vector<hsize_t>;

/// The names of the axes, as ilastik reads them.
std::string axis_tags(const ArrayForm& form) {
  constexpr int kChannels = 1;
  constexpr int kSpace = 2;
  Json axes;
  for (const std::string& name : form.names()) {
    axes.push_back({{"key", name},
                    {"typeFlags", name == "c" ? kChannels : kSpace},
                    {"resolution", 0},
                    {"description", ""}});
  }
  return dump_json({{"axes", axes}});
}

class Hdf5Writer final : public ChunkedWriter {
 public:
  Hdf5Writer(const fs::path& path, const VolumeInfo& info, const NativeFields& native)
      : ChunkedWriter(path, info, form_for(info, native)), pending_(path) {
    const hdf5::Lock lock;
    errno = 0;
    // Without times, the same labels give the same bytes.
    const Handle file_creation(H5Pcreate(H5P_FILE_CREATE));
    H5Pset_obj_track_times(file_creation, false);
    file_ = Handle(H5Fcreate(pending_.path().c_str(), H5F_ACC_TRUNC, file_creation, hdf5::file_access()));
    check(file_.valid());
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(creation, false);
    H5Pset_chunk(creation, axes(), sizes(1, chunk_).data());
    H5Pset_deflate(creation, 1);
    const Handle space(H5Screate_simple(axes(), sizes(info.channels, info.shape).data(), nullptr));
    dataset_ = Handle(H5Dcreate2(file_, kWrittenArray, hdf5::standard_type(info.type), space, H5P_DEFAULT,
                                 creation, H5P_DEFAULT));
    Json attributes = spacing_attributes(form_, info.geometry, ListOrder::slowest_first);
    if (form_.named) attributes["DIMENSION_LABELS"] = form_.names();
    const std::string names_key = native.get("names key");
    if (names_key == "axistags") attributes[names_key] = axis_tags(form_);
    if (names_key == "axes") attributes[names_key] = form_.letters;
    check(dataset_.valid() && hdf5::write_attributes(dataset_, attributes));
  }

 private:
  int axes() const { return static_cast<int>(form_.letters.size()); }

  Sizes sizes(int64_t channel, const Int3& space) const {
    const std::vector<int64_t> entries = form_.per_axis(channel, space);
    return {entries.begin(), entries.end()};
  }

  void check(bool succeeded) const {
    if (!succeeded) fail_to_write(path_, errno != 0 ? errno : EIO);
  }

  void put_chunk(int64_t channel, const Int3& /*index*/, const Box& part) override {
    const std::string voxels = gather(part, part.size());
    const Sizes count = sizes(1, part.size());
    const hdf5::Lock lock;
    const Handle in_file(H5Dget_space(dataset_));
    const Handle in_memory(H5Screate_simple(axes(), count.data(), nullptr));
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, sizes(channel, part.low).data(), nullptr, count.data(),
                        nullptr);
    errno = 0;
    check(H5Dwrite(dataset_, hdf5::standard_type(info_.type), in_memory, in_file, H5P_DEFAULT,
                   voxels.data()) >= 0);
  }

  void finish() override {
    errno = 0;
    check(dataset_.close() && file_.close());
    pending_.commit();
  }

  PendingPath pending_;
  Handle file_;
  Handle dataset_;
};

}  // namespace

std::unique_ptr<VolumeWriter> create_hdf5(const fs::path& path, VolumeInfo info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  return std::make_unique<Hdf5Writer>(path, info, NativeFields(hdf5::kNativeTag, info));
}

}  // namespace shardseg::io
