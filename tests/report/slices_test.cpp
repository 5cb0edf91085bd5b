#include "report/slices.h"

#include <gmock/gmock.h>

#include <cmath>

#include "io/volume.h"
#include "tests/support/environment.h"

namespace shardseg::report {
namespace {

constexpr Int3 kShape{5, 2, 4};

/// Zero but for the plane 3, whose rows lie four times as far apart as its columns.
std::filesystem::path write_plane(const std::filesystem::path& file, std::vector<float> plane,
                                  Int3 shape = kShape) {
  io::VolumeInfo info{.shape = shape};
  info.geometry.spacing = Double3{1, 4, 1};
  info.geometry.direction = std::array<Double3, 3>{{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}};
  plane.insert(plane.begin(), 3 * 8, 0);
  plane.resize(product(shape));
  const auto writer = io::create_volume(file, info);
  writer->append(plane.data(), shape[0] * shape[1]);
  writer->commit();
  return file;
}

TEST(Slices, ShowTheLabelledPlaneInTrueProportionsWithEachKindOfError) {
  const test::ScratchFolder folder;
  const infer::CaseScores scores{.prediction = write_plane(folder / "p.nii", {0, 7, 255, 7, 7, 0, 0, 0}),
                                 .truth = write_plane(folder / "t.nii", {7, 0, 7, 7, 9, 0, 0, 0})};
  const Slices slices = draw_slices(write_plane(folder / "i.nii", {NAN, 0, 0, 0, 0, 0, 0, 5}), scores,
                                    {{"a", {7}}, {"b", {255}}}, 9);
  EXPECT_EQ(slices.plane, 3);
  ASSERT_EQ(2 * slices.image.width, slices.image.height);
  // The second row is the anterior one, and so the upper.
  const auto at = [](const io::Picture& picture, int row, int column) {
    return picture.at(40 * column + 20, 240 - 160 * row);
  };
  EXPECT_EQ(at(slices.image, 1, 3), (io::Colour{255, 255, 255}));
  EXPECT_EQ(at(slices.errors, 0, 0), kMissedColour);
  EXPECT_EQ(at(slices.errors, 0, 1), kSpuriousColour);
  EXPECT_EQ(at(slices.errors, 0, 2), kConfusedColour);
  EXPECT_EQ(at(slices.errors, 0, 3), io::Colour{});
  EXPECT_EQ(at(slices.errors, 1, 0), io::Colour{}) << "no prediction is wrong on an unlabelled voxel";
  EXPECT_EQ(at(slices.prediction, 0, 3), at(slices.truth, 0, 3));
  EXPECT_NE(at(slices.prediction, 0, 2), at(slices.truth, 0, 2));
}

TEST(Slices, FilesOfDifferentShapesAreRefused) {
  const test::ScratchFolder folder;
  const infer::CaseScores scores{.prediction = write_plane(folder / "p.nii", {}),
                                 .truth = write_plane(folder / "t.nii", {}, {5, 2, 3})};
  EXPECT_THAT(test::refusal([&] { draw_slices(scores.prediction, scores, {}, {}); }),
              testing::HasSubstr("has the shape [5, 2, 3]"));
  EXPECT_THAT(test::refusal([&] { draw_slices(scores.truth, scores, {}, {}); }),
              testing::HasSubstr("differ in shape"));
}

}  // namespace
}  // namespace shardseg::report
