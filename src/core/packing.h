#pragma once

#include <cstring>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "core/fail.h"

namespace shardseg {

// Plain bytes for messages between ranks and for the cache, both of which stay on one kind of machine. A type
// that owns memory lists its fields in `template <class A> void fields(A& archive)`.

class Packer {
 public:
  template <class... T>
  void operator()(const T&... values) {
    (put(values), ...);
  }
  std::string bytes;

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      const_cast<T&>(value).fields(*this);
    }
  }
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}
  template <class... T>
  void operator()(T&... values) {
    (get(values), ...);
  }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (rest_.size() < sizeof(T))
        fail("A record of the data set ends early. Delete the cache, and try again.");
      std::memcpy(static_cast<void*>(&value), rest_.data(), sizeof(T));
      rest_.remove_prefix(sizeof(T));
    } else if constexpr (requires { value.size(); }) {
      size_t size = 0;
      get(size);
      for (value.clear(); value.size() < size; get(value.back())) value.push_back({});
    } else {
      value.fields(*this);
    }
  }

  std::string_view rest_;
};

template <class T>
std::string pack(const T& value) {
  Packer packer;
  packer(value);
  return std::move(packer.bytes);
}

template <class T>
T unpack(std::string_view bytes) {
  T value{};
  Unpacker unpacker(bytes);
  unpacker(value);
  return value;
}

}  // namespace shardseg
