#include "data/study/same_data.h"

#include <fstream>

#include "core/digest.h"
#include "core/files.h"
#include "core/packing.h"
#include "io/held.h"

namespace shardseg::data {
namespace {

constexpr size_t kFilesCompared = 16;
constexpr int64_t kSampleSide = 128;

/// The middle of its middle plane.
void add_sample(Digest& digest, io::VolumeReader& array) {
  const Int3& shape = array.info().shape;
  const Int3 middle = per_axis([&](int a) { return shape[a] / 2; });
  const Box box = Box::of_size({1, 1, 1})
                      .shift(middle)
                      .grow({0, kSampleSide / 2, kSampleSide / 2})
                      .intersect(Box::of_size(shape));
  std::vector<float> values(box.voxels());
  array.read(box, 0, values.data());
  digest.add(pack(shape)).add(pack(array.info().geometry.spacing.value_or(Double3{}))).add(pack(values));
}

}  // namespace

void require_same_data(const Dataset& dataset, const Group& world) {
  if (world.size() == 1) return;
  Digest digest;
  const std::vector<fs::path> paths = dataset.files();
  const size_t stride = paths.size() / kFilesCompared | 1;
  for (size_t i = 0; i < paths.size(); ++i) {
    digest.add(paths[i].filename().string());
    if (io::is_held(paths[i])) add_sample(digest, *io::open_held(paths[i]));
    if (i % stride != 0) continue;
    std::error_code error;
    const uintmax_t size = fs::file_size(paths[i], error);
    if (error) continue;  // A folder, or a pipe that would never answer.
    std::string middle(1 << 14, 0);
    std::ifstream(paths[i]).seekg(size < middle.size() ? 0 : size / 2).read(middle.data(), middle.size());
    digest.add(size).add(middle);
  }
  if (dataset.labels) digest.add(pack(dataset.labels->values));
  const std::vector<std::string> all = world.all_gather(digest.text() + dataset.folder.string());
  const size_t length = digest.text().size();
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank].compare(0, length, all[0], 0, length) == 0) continue;
    refuse("Ranks 0 and {} see different data, in {} and {}. Give every rank the same data set.", rank,
           all[0].substr(length), all[rank].substr(length));
  }
}

}  // namespace shardseg::data
