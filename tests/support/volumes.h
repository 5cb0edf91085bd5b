#pragma once

#include <functional>

#include "core/files.h"
#include "io/volume.h"
#include "shardseg/config.h"
#include "tests/support/environment.h"

namespace shardseg::test {

using Field = std::function<float(const Int3&)>;

void write_volume(const fs::path& path, const Int3& shape, const Field& field,
                  const io::Geometry& geometry = {});
io::Geometry spaced(const Double3& spacing, io::LengthUnit unit = io::LengthUnit::millimetre);

/// A data set of images/ and labels/, with a cache of its own.
struct PlainDataset {
  void add(const std::string& name, const Int3& shape, const Field& image, const Field& label,
           const io::Geometry& geometry = {}) const;
  fs::path folder() const { return scratch / "data"; }
  /// No validation, no normalisation and no augmentation, unless `assignments` say so.
  Config config(const std::vector<std::string>& assignments = {}) const;

  ScratchFolder scratch;
};

}  // namespace shardseg::test
