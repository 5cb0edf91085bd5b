#include "core/json.h"
#include "io/arrays/attributes.h"
#include "io/arrays/chunked_reader.h"
#include "io/arrays/codecs.h"
#include "io/checks.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/hdf5/file.h"
#include "io/hdf5/filters.h"
#include "io/raw_reader.h"

namespace shardseg::io {
namespace {

using hdf5::Handle;
using Sizes = std::vector<hsize_t>;

Index index_of(const Sizes& sizes) {
  Index index;
  for (const hsize_t size : sizes) index.push_back(static_cast<int64_t>(std::min<hsize_t>(size, INT64_MAX)));
  return index;
}

/// `get` is one of the library's calls that fill a buffer with a name.
template <class F>
std::string name_from(F get) {
  std::array<char, 4096> name{};
  get(name.data(), name.size() - 1);
  return name.data();
}

/// Returns whether they leave a chunk at its full size before it is compressed.
bool check_filters(const fs::path& path, hid_t creation) {
  bool full_size = true;
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    H5Z_filter_t filter = 0;
    const std::string name = name_from([&](char* buffer, size_t size) {
      filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, size, buffer, nullptr);
    });
    if (i + 1 < H5Pget_nfilters(creation) && filter != H5Z_FILTER_SHUFFLE &&
        filter != H5Z_FILTER_FLETCHER32) {
      const bool ours = filter == hdf5::kLzf || filter == hdf5::kBlosc || filter == hdf5::kZstd;
      full_size = full_size && ours;
    }
    if (H5Zfilter_avail(filter) > 0) continue;
    if (filter == hdf5::kLzf) refuse_left_out(path, "compressed with LZF", "liblzf-dev");
    refuse(
        "{} needs the HDF5 filter {} ({}). Set HDF5_PLUGIN_PATH to a folder that has it, or save it with "
        "gzip.",
        path.string(), filter, name.substr(0, 40));
  }
  return full_size;
}

/// The files that a virtual array is put together from. The library would read a missing one as zeros.
std::vector<fs::path> virtual_sources(const fs::path& path, const fs::path& file, hid_t creation) {
  size_t count = 0;
  H5Pget_virtual_count(creation, &count);
  std::vector<fs::path> sources;
  for (size_t i = 0; i < count; ++i) {
    const fs::path name =
        name_from([&](char* buffer, size_t size) { H5Pget_virtual_filename(creation, i, buffer, size); });
    if (name == "." || name.string().find("%b") != std::string::npos) continue;
    const std::array places{file.parent_path() / name, name, file.parent_path() / name.filename()};
    const auto* found = std::find_if(places.begin(), places.end(), is_file);
    if (found == places.end())
      refuse("{} is put together from other files, and {} is missing. Put that beside it.", path.string(),
             name.string());
    if (std::count(sources.begin(), sources.end(), *found) == 0) sources.push_back(*found);
  }
  return sources;
}

/// For an array that has no chunks, and still needs the library: whole rows, of about 1 MiB.
Index made_up_chunk(const Index& shape, SampleType type) {
  Index chunk(shape.size());
  int64_t room = (1 << 20) / sample_bytes(type);
  for (size_t i = shape.size(); i-- > 0; room /= chunk[i])
    chunk[i] = std::max<int64_t>(std::min(room, shape[i]), 1);
  return chunk;
}

class Hdf5Reader final : public ChunkedReader {
 public:
  Hdf5Reader(const fs::path& path, VolumeInfo info, ChunkGrid grid, Handle dataset,
             std::vector<fs::path> files, bool full_chunks)
      : ChunkedReader(path, std::move(info), std::move(grid)),
        dataset_(std::move(dataset)),
        files_(std::move(files)),
        full_chunks_(full_chunks) {}

  std::vector<fs::path> files() const override { return files_; }

 private:
  Block load(const Index& index) override {
    const Sizes whole(grid_.chunk.begin(), grid_.chunk.end());
    const Sizes corner(index.size());
    Sizes start;
    Sizes count;
    for (size_t i = 0; i < index.size(); ++i) {
      start.push_back(index[i] * whole[i]);
      count.push_back(std::min<hsize_t>(whole[i], grid_.axes[i].length - start[i]));
    }
    Block block(chunk_bytes(grid_.chunk, grid_.encoding.type));
    const hdf5::Lock lock;
    hdf5::expect_chunks_of(full_chunks_ ? chunk_bytes(grid_.chunk, info().type) : 0);
    const Handle in_file(H5Dget_space(dataset_));
    const Handle in_memory(H5Screate_simple(static_cast<int>(whole.size()), whole.data(), nullptr));
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
    H5Sselect_hyperslab(in_memory, H5S_SELECT_SET, corner.data(), nullptr, count.data(), nullptr);
    // Where an array has no fill value, the library leaves what was never written untouched.
    std::fill_n(block.data.get(), block.size, '\0');
    if (H5Dread(dataset_, hdf5::standard_type(grid_.encoding.type), in_memory, in_file, H5P_DEFAULT,
                block.data.get()) < 0) {
      refuse_damaged(path_, "a chunk cannot be read: libhdf5 says \"" + hdf5::last_error() + "\"");
    }
    return block;
  }

  Handle dataset_;
  std::vector<fs::path> files_;
  bool full_chunks_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_hdf5(const fs::path& path) {
  const hdf5::Lock lock;
  hdf5::Dataset dataset = hdf5::open_dataset(path);
  const Handle type(H5Dget_type(dataset.handle));
  const Handle space(H5Dget_space(dataset.handle));
  const Handle creation(H5Dget_create_plist(dataset.handle));
  const std::optional<SampleType> stored = hdf5::sample_type_of(type);
  if (!stored) refuse_unsupported(dataset.path, "texts, records or complex values");
  const int axes = H5Sget_simple_extent_ndims(space);
  if (axes < 1) refuse_unsupported(dataset.path, "a single value");
  Sizes sizes(axes);
  H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  const Index shape = index_of(sizes);

  const ArrayFacts facts = array_facts(dataset.path, shape, dataset.attributes, ListOrder::slowest_first);
  VolumeInfo info{.type = *stored,
                  .geometry = facts.geometry,
                  .native_header = facts.native().encoded(hdf5::kNativeTag),
                  .doubts = facts.doubts};
  // A link may have led to another file.
  const fs::path file =
      name_from([&](char* buffer, size_t size) { H5Fget_name(dataset.handle, buffer, size); });
  const fs::path container = inside_container(path).value_or(InnerPath{path}).container;
  std::error_code ignored;
  std::vector<fs::path> files{container};
  if (!fs::equivalent(file, container, ignored)) files.push_back(file);

  // An array in one piece needs neither the library nor its lock.
  const H5D_layout_t layout = H5Pget_layout(creation);
  if (layout == H5D_CONTIGUOUS && H5Tequal(type, hdf5::standard_type(*stored)) > 0 &&
      H5Dget_storage_size(dataset.handle) > 0) {
    if (const haddr_t offset = H5Dget_offset(dataset.handle); offset != HADDR_UNDEF) {
      const RawLayout raw{static_cast<int64_t>(offset), {*stored}, {facts.axes.rbegin(), facts.axes.rend()}};
      return open_raw(container, std::move(info), raw, open_file(files.back()));
    }
  }
  if (layout == H5D_VIRTUAL) {
    for (const fs::path& source : virtual_sources(dataset.path, file, creation)) files.push_back(source);
  }
  const bool chunked = layout == H5D_CHUNKED && H5Pget_chunk(creation, axes, sizes.data()) == axes;
  const bool full_chunks = chunked && check_filters(dataset.path, creation);
  ChunkGrid grid{facts.axes,
                 chunked ? index_of(sizes) : made_up_chunk(shape, *stored),
                 {*stored == SampleType::float16 ? SampleType::float32 : *stored}};
  const int64_t bytes = chunk_bytes(grid.chunk, grid.encoding.type);
  check_block(dataset.path, bytes);
  // The library holds the packed chunk, and for gzip doubles its buffer until the unpacked one fits.
  grid.unpacking_bytes = 3 * packed_bound(bytes);
  return std::make_unique<Hdf5Reader>(dataset.path, std::move(info), std::move(grid),
                                      std::move(dataset.handle), std::move(files), full_chunks);
}

}  // namespace shardseg::io
