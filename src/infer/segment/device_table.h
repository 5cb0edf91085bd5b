#pragma once

#include <vector>

#include "shardseg/device.h"

namespace shardseg::infer {

/// A copy of `values` in device memory. Blocks the host.
template <class T>
Memory upload_table(Device& device, const std::vector<T>& values) {
  Memory memory = device.allocate(values.size() * sizeof(T));
  device.upload(memory.get(), values.data(), values.size() * sizeof(T));
  return memory;
}

template <class T>
T* as(const Memory& memory) {
  return reinterpret_cast<T*>(memory.get());
}

}  // namespace shardseg::infer
