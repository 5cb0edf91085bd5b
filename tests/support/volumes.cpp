#include "tests/support/volumes.h"

#include "core/voxels.h"

namespace shardseg::test {

void write_volume(const fs::path& path, const Int3& shape, const Field& field, const io::Geometry& geometry) {
  std::vector<float> values;
  for_each_voxel(Box::of_size(shape), [&](const Int3& voxel) { values.push_back(field(voxel)); });
  make_folder(path.parent_path());
  const std::unique_ptr<io::VolumeWriter> writer =
      io::create_volume(path, {shape, 1, io::SampleType::float32, geometry});
  writer->append(values.data(), shape[0] * shape[1]);
  writer->commit();
}

io::Geometry spaced(const Double3& spacing, io::LengthUnit unit) {
  return {spacing, unit, std::array<Double3, 3>{{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}}};
}

void PlainDataset::add(const std::string& name, const Int3& shape, const Field& image, const Field& label,
                       const io::Geometry& geometry) const {
  write_volume(folder() / "images" / (name + ".nii"), shape, image, geometry);
  write_volume(folder() / "labels" / (name + ".nii"), shape, label, geometry);
}

Config PlainDataset::config(const std::vector<std::string>& assignments) const {
  Config config = Config::load("", {"data.validation=0", "data.normalize=none", "data.augment=none"});
  config.data.cache = scratch / "cache";
  for (const std::string& assignment : assignments) config.set(assignment);
  return config;
}

}  // namespace shardseg::test
