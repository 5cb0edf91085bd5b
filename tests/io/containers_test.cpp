#include <gmock/gmock.h>

#include <thread>

#include "io/slices/folder.h"
#include "tests/io/volumes.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A build may lack the library.
std::string lack_of_hdf5(const fs::path& path, const io::VolumeInfo& info) {
  const std::string message = refusal([&] { write_volume(path, info); });
  if (message == "not refused") return "";
  EXPECT_THAT(message, HasSubstr("built without"));
  return message;
}

TEST(Containers, ThreadsReadAndWriteHdf5AtOnce) {
  const ScratchFolder folder;
  const io::VolumeInfo info{{70, 140, 30}, 2, io::SampleType::int16};
  if (const std::string lack = lack_of_hdf5(folder / "a.h5", info); !lack.empty()) GTEST_SKIP() << lack;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      write_volume(folder / (std::to_string(thread) + ".h5"), {{9, 9, 9}});
      for (int i = 0; i < 30; ++i) {
        const Box box = random_box(info.shape, Random(thread).fork(i), 20);
        EXPECT_EQ(read_box(*io::open_volume(folder / "a.h5/labels"), box, i % 2), expected(box, i % 2));
      }
    });
  }
}

TEST(Containers, PathsGoOnInside) {
  for (const std::string ending : {".n5", ".h5"}) {
    const ScratchFolder folder;
    const fs::path path = folder / ("a" + ending);
    if (const std::string lack = lack_of_hdf5(path, {{3, 4, 5}}); !lack.empty()) GTEST_SKIP() << lack;
    EXPECT_TRUE(io::is_container(path));
    EXPECT_FALSE(io::is_container(path / "labels"));
    EXPECT_THAT(io::arrays_in(path), ElementsAre("labels"));
    EXPECT_FALSE(io::inside_container(path / ""));
    EXPECT_EQ(io::inside_container(path / "x/labels/").value().inner, "x/labels");
    EXPECT_EQ(io::result_ending(path / "labels"), ending);
  }
}

TEST(Containers, APyramidCountsOnceBesideItsLabels) {
  const ScratchFolder folder;
  const fs::path path = folder / "a.ome.zarr";
  write_volume(path, {{3, 4, 5}});
  make_folder(path / "labels");
  write_file(path / "labels/.zgroup", R"({"zarr_format": 2})");
  write_volume(path / "labels/cells.zarr", {{3, 4, 6}});
  fs::copy(path / "0", path / "1", fs::copy_options::recursive);
  EXPECT_THAT(io::arrays_in(path), ElementsAre("0", "labels/cells.zarr"));
  EXPECT_EQ(io::open_volume(path)->info().shape, (Int3{3, 4, 5}));
}

TEST(Slices, PreviewsBesideVolumesAreNeitherSlicesNorCases) {
  const ScratchFolder folder;
  std::vector<fs::path> paths{folder / "a.png", folder / "b.png"};
  for (const fs::path& path : paths) write_volume(path, {{1, 4, 5}, 1, io::SampleType::uint8});
  EXPECT_TRUE(io::is_slice_folder(folder.path()));
  io::drop_stray_slices(paths);
  EXPECT_EQ(paths.size(), 2);
  write_volume(paths.emplace_back(folder / "a.nii"), {{3, 4, 5}});
  EXPECT_FALSE(io::is_slice_folder(folder.path()));
  io::drop_stray_slices(paths);
  EXPECT_THAT(paths, ElementsAre(folder / "a.nii"));
}

}  // namespace
}  // namespace shardseg::test
