#pragma once

#include "core/json_fwd.h"
#include "io/axes.h"
#include "io/native.h"

// HDF5, N5 and plain Zarr define no names for axes and no spacing. Programs keep those in attributes, under
// much the same keys.
namespace shardseg::io {

/// How an attribute lists the axes. N5 lists them the other way round from NumPy.
enum class ListOrder : uint8_t { slowest_first, fastest_first };

struct ArrayFacts {
  std::vector<StoredAxis> axes;  // Slowest first.
  Geometry geometry;
  std::string names_key;    // The attribute that names the axes, if any.
  std::string spacing_key;  // The same for the spacing.
  std::vector<Doubt> doubts;

  /// A `native_header`'s fields, from which `form_for` makes an array that lies on this one.
  NativeFields native() const;
};

/// `attributes` are the array's own, and then those of each group above it.
ArrayFacts array_facts(const fs::path& path, const std::vector<int64_t>& shape,
                       const std::vector<Json>& attributes, ListOrder order);
/// A letter for each axis in a list of names, or of objects with a name.
std::string axis_letters(const Json& axes);

/// The axes of an array that is written.
struct ArrayForm {
  std::string letters;  // Slowest first: perhaps 'c', then 'z', 'y' and 'x' in any order.
  bool named = false;   // Without their names, readers would take the axes otherwise, or lose them.
  std::string spacing_key;

  std::vector<std::string> names() const;

  template <class T>
  std::vector<T> per_axis(T channel, const std::array<T, 3>& space) const {
    std::vector<T> entries;
    for (const char letter : letters) entries.push_back(letter == 'c' ? channel : space['z' - letter]);
    return entries;
  }
};

/// The input's order of axes, if `native` is that of an array.
ArrayForm form_for(const VolumeInfo& info, const NativeFields& native);
/// An object, which `array_facts` reads as the same geometry.
Json spacing_attributes(const ArrayForm& form, const Geometry& geometry, ListOrder order);

}  // namespace shardseg::io
