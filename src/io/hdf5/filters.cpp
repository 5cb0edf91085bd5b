// The compressions that h5py and hdf5plugin add to HDF5, for reading. Built in, they need no plug-in path.
#ifdef SHARDSEG_HAS_LZF
extern "C" {
#include <lzf.h>
}
#endif

#include "io/arrays/codecs.h"
#include "io/checks.h"
#include "io/hdf5/filters.h"
#include "io/hdf5/library.h"

namespace shardseg::io::hdf5 {
namespace {

thread_local int64_t expected_bytes = 0;

int64_t unpack_with(H5Z_filter_t filter, std::span<char> packed, std::span<char> room) {
#ifdef SHARDSEG_HAS_LZF
  if (filter == kLzf)
    return packed.empty() ? -1 : lzf_decompress(packed.data(), packed.size(), room.data(), room.size());
#endif
  return unpack(filter == kBlosc ? Codec::blosc : Codec::zstd, packed, room);
}

/// Replaces `buffer` and returns the size of its content, or 0 on a failure.
template <H5Z_filter_t Filter>
size_t run(unsigned flags, size_t /*count*/, const unsigned* /*settings*/, size_t bytes, size_t* capacity,
           void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  const std::span<char> packed(static_cast<char*>(*buffer), bytes);
  // The source of a virtual array has chunks of a size that only the library knows.
  for (int64_t room = packed_bound(expected_bytes); room <= packed_bound(kLargestBlock); room *= 2) {
    void* unpacked = H5allocate_memory(room, false);
    if (unpacked == nullptr) return 0;
    const int64_t size =
        unpack_with(Filter, packed, {static_cast<char*>(unpacked), static_cast<size_t>(room)});
    if (size > 0 && size >= expected_bytes) {
      H5free_memory(std::exchange(*buffer, unpacked));
      *capacity = room;
      return size;
    }
    H5free_memory(unpacked);
    if (expected_bytes > 0) break;
  }
  return 0;
}

template <H5Z_filter_t Filter>
void add(const char* name) {
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, Filter, 0, 1, name, nullptr, nullptr, run<Filter>};
  H5Zregister(&filter);
}

}  // namespace

void expect_chunks_of(int64_t bytes) { expected_bytes = bytes; }

void add_filters() {
#ifdef SHARDSEG_HAS_LZF
  add<kLzf>("lzf");
#endif
  add<kBlosc>("blosc");
  add<kZstd>("zstd");
}

}  // namespace shardseg::io::hdf5
