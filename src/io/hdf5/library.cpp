#include "io/hdf5/library.h"

#include "io/hdf5/filters.h"

namespace shardseg::io::hdf5 {
namespace {

std::recursive_mutex mutex;

}  // namespace

Lock::Lock() : guard_(mutex) {
  static bool started = false;
  if (!std::exchange(started, true)) {
    H5dont_atexit();  // Its clean-up crashes on a file that could not be written, and races with threads.
    add_filters();
  }
  thread_local bool silenced = false;  // Thread-safe builds keep this setting for each thread.
  if (!std::exchange(silenced, true)) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Handle& Handle::operator=(Handle&& other) noexcept {
  std::swap(id_, other.id_);
  return *this;
}

bool Handle::close() {
  if (!valid()) return true;
  const Lock lock;
  return H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)) >= 0;
}

std::string last_error() {
  std::string message;
  const auto keep_first = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    auto& kept = *static_cast<std::string*>(text);
    if (kept.empty() && error->desc != nullptr) kept = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &message);
  return message.substr(0, 200);
}

Handle file_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)
  H5Pset_file_locking(access, false, true);
#endif
  // Chunks are read and written whole, so the library need not keep any.
  H5Pset_cache(access, 0, 0, 0, 1);
  return access;
}

hid_t standard_type(SampleType type) {
  // By SampleType. Half floats are widened.
  const std::array types{H5T_STD_U8LE,   H5T_STD_I8LE,   H5T_STD_U16LE, H5T_STD_I16LE,
                         H5T_STD_U32LE,  H5T_STD_I32LE,  H5T_STD_U64LE, H5T_STD_I64LE,
                         H5T_IEEE_F32LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
  return types[static_cast<size_t>(type)];
}

}  // namespace shardseg::io::hdf5
