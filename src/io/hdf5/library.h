#pragma once

#include <hdf5.h>

#include <mutex>
#include <utility>

#include "core/files.h"
#include "core/json_fwd.h"
#include "io/volume.h"

namespace shardseg::io::hdf5 {

/// Starts a `native_header`.
constexpr std::string_view kNativeTag = "hdf5/1:";

/// Most builds of libhdf5 are not thread-safe, so every call is made while one of these lives. The first one
/// adds the filters, and each keeps the library's messages off the terminal.
class Lock {
 public:
  Lock();

 private:
  std::lock_guard<std::recursive_mutex> guard_;
};

/// Owns anything that the library has opened. A failed opening gives an invalid one.
class Handle {
 public:
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept;
  ~Handle() { close(); }

  operator hid_t() const { return id_; }
  bool valid() const { return id_ >= 0; }
  /// False if the library could not write what was left.
  bool close();

 private:
  hid_t id_;
};

/// The innermost cause of the call that has just failed.
std::string last_error();
/// Without file locks, which many cluster file systems lack.
Handle file_access();
/// The little-endian type.
hid_t standard_type(SampleType type);

/// Those that are numbers or texts, or short lists of them.
Json read_attributes(hid_t object);
/// Takes texts, and lists of numbers or texts. False on a failure.
bool write_attributes(hid_t object, const Json& attributes);

}  // namespace shardseg::io::hdf5
