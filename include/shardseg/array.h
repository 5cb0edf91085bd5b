#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>

#include "shardseg/box.h"

namespace shardseg {

/// A volume that a program holds, or makes on demand.
struct Array {
  /// Of [channels, D, H, W] with W fastest, which must outlive the result.
  template <class T>
  static Array of(const T* values, const Int3& shape, int64_t channels = 1) {
    static_assert(std::is_arithmetic_v<T>);
    const char* kind = std::is_floating_point_v<T> ? "float" : (std::is_signed_v<T> ? "int" : "uint");
    return in_memory(kind + std::to_string(8 * sizeof(T)), values, shape, channels);
  }
  static Array in_memory(const std::string& type, const void* values, const Int3& shape, int64_t channels);

  std::string type = "float32";  // As NumPy names it.
  Int3 shape{};
  int64_t channels = 1;
  /// Fills `values` with a box of one channel, W fastest. Several threads may call it at once.
  std::function<void(const Box& box, int64_t channel, void* values)> read;
  Int3 chunk{1, 1, 1};  // Boxes on this grid are the quickest to read.
  std::optional<Double3> spacing{};
  /// Unit vectors of the D, H and W axes in right-anterior-superior space.
  std::optional<std::array<Double3, 3>> direction{};
};

struct LabelledArray {
  std::string name;  // Empty for case_000, case_001 and so on.
  Array image;
  Array labels;
};

}  // namespace shardseg
