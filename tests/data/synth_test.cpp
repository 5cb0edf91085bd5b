#include "data/synth/synth.h"

#include <gtest/gtest.h>

#include "core/files.h"
#include "data/synth/attractor.h"
#include "tests/support/environment.h"

namespace shardseg::data::synth {
namespace {

TEST(Synth, TheBoxesThatACaseIsDrawnInDoNotShow) {
  for (const std::string kind : {"shapes", "fractal"}) {
    const test::ScratchFolder folder;
    const auto make = [&](int64_t box_voxels) {
      const fs::path out = folder / std::to_string(box_voxels);
      data::synthesize({.kind = kind, .size = 21, .cases = 1, .ending = ".nii", .box_voxels = box_voxels},
                       out, {});
      return read_file(out / "imagesTr" / (kind + "_000_0000.nii")) +
             read_file(out / "labelsTr" / (kind + "_000.nii"));
    };
    const std::string whole = make(1 << 20);
    for (const int64_t voxels : {1, 21 * 8, 21 * 21 * 4})
      EXPECT_TRUE(make(voxels) == whole) << kind << voxels;
  }
}

TEST(Synth, SierpinskisTetrahedronHasItsKnownVoxels) {
  std::vector<Affine> maps;
  for (const Double3& corner : {Double3{0, 0, 0}, {0.5, 0, 0}, {0, 0.5, 0}, {0, 0, 0.5}}) {
    maps.push_back(Affine::scaling({0.5, 0.5, 0.5}, corner));
  }
  Canvas canvas{Box::of_size({16, 16, 16}), std::vector<uint16_t>(4096), 1};
  Attractor(maps).draw(canvas, Affine::scaling({16, 16, 16}));
  for (int i = 0; i < 4096; ++i) {
    const int d = i / 256, h = i / 16 % 16, w = i % 16;
    const bool no_bit_is_shared = ((d & h) | (d & w) | (h & w)) == 0;
    ASSERT_EQ(canvas.owners[i] != 0, no_bit_is_shared) << d << " " << h << " " << w;
  }
}

}  // namespace
}  // namespace shardseg::data::synth
