#include <gmock/gmock.h>

#include "io/geometry.h"
#include "io/samples.h"
#include "shardseg/error.h"
#include "tests/io/volumes.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

void expect_boxes(io::VolumeReader& reader, Random random, int count, int64_t longest) {
  for (int i = 0; i < count; ++i) {
    const Box box = random_box(reader.info().shape, random.fork(i), longest);
    const int64_t channel = random.below(i, reader.info().channels);
    ASSERT_EQ(read_box(reader, box, channel), expected(box, channel)) << to_string(box);
  }
}

TEST(Formats, AnyBoxOfAnyVolumeComesBack) {
  const ScratchFolder folder;
  for (const std::string& ending : kEndings) {
    for (int seed = 0; seed < 22; ++seed) {
      SCOPED_TRACE(ending + " " + std::to_string(seed));
      const Random random = Random(seed).fork(ending);
      const io::VolumeInfo info{per_axis([&](int a) { return 1 + random.below(a, 12); }),
                                seed % 2 == 0 ? 1 : 2 + random.below(3, 6),
                                static_cast<io::SampleType>(seed / 2)};
      write_volume(folder / ("a" + ending), info, random);
      const auto reader = io::open_volume(folder / ("a" + ending));
      ASSERT_EQ(reader->info().shape, info.shape);
      ASSERT_EQ(reader->info().channels, info.channels);
      EXPECT_FALSE(reader->info().geometry.spacing);
      expect_boxes(*reader, random, 8, 12);
    }
  }
}

TEST(Formats, LargeFilesAreReadInAnyOrder) {
  const ScratchFolder folder;
  for (const std::string ending : {".nii.gz", ".tif", ".zarr", ".n5"}) {
    SCOPED_TRACE(ending);
    // Past the saved decoder states that are kept, and over several strips and chunks.
    write_volume(folder / ("a" + ending),
                 {{ending == ".tif" ? 5 : 67, 260, 260}, 2, io::SampleType::float64});
    expect_boxes(*io::open_volume(folder / ("a" + ending)), Random(1), 60, 24);
  }
  write_volume(folder / "a.mrc.bz2", {{9, 64, 64}, 2});
  expect_boxes(*io::open_volume(folder / "a.mrc.bz2"), Random(2), 30, 3);
}

TEST(Formats, SpacingAndOriginSurviveInEveryUnit) {
  const ScratchFolder folder;
  for (const std::string& ending : kEndings) {
    for (int unit = 1; unit <= static_cast<int>(io::LengthUnit::metre) && ending != ".npy"; ++unit) {
      SCOPED_TRACE(ending + " " + std::to_string(unit));
      const io::Geometry given{Double3{2.5, 0.7, 1.3}, static_cast<io::LengthUnit>(unit), {}, {-4, 5.5, 6}};
      write_volume(folder / ("a" + ending), {{3, 4, 5}, 1 + unit % 2, io::SampleType::int16, given});
      io::Geometry read = io::in_unit(io::open_volume(folder / ("a" + ending))->info().geometry, given.unit);
      if (ending.starts_with(".mh")) read = io::across_lps(read);  // It always lies in ITK's space.
      ASSERT_TRUE(read.spacing);
      EXPECT_EQ(read.unit, given.unit);
      EXPECT_THAT(*read.spacing, Pointwise(DoubleNear(1e-5), *given.spacing));
      EXPECT_THAT(read.origin, Pointwise(DoubleNear(1e-5), given.origin));
    }
  }
}

TEST(Formats, AChangedGeometryOverrulesTheOldHeader) {
  const ScratchFolder folder;
  for (const std::string ending : {".nii", ".mrc", ".nrrd"}) {
    const io::Steps permuted{{{0, 1, 0}, {1, 0, 0}, {0, 0, 1}}};
    write_volume(folder / ("a" + ending),
                 {{3, 4, 5}, 1, io::SampleType::int16, {Double3{1, 2, 3}, {}, permuted}});
    io::VolumeInfo info = io::open_volume(folder / ("a" + ending))->info();
    info.geometry.spacing = {4, 5, 6};
    write_volume(folder / ("b" + ending), info);
    EXPECT_EQ(io::open_volume(folder / ("b" + ending))->info().geometry, info.geometry) << ending;
    EXPECT_EQ(info.geometry.direction, permuted) << ending;
  }
}

TEST(Formats, AnUnfinishedVolumeLeavesNothingAndKeepsTheOldOne) {
  for (const std::string& ending : kEndings) {
    SCOPED_TRACE(ending);
    const ScratchFolder folder;
    const fs::path path = folder / ("a" + ending);
    const auto abandon = [&] {
      const auto writer = io::create_volume(path, {{2, 1, 1}});
      const float value = 1;
      writer->append(&value, 1);
      EXPECT_THROW(writer->commit(), Error);
    };
    abandon();
    EXPECT_TRUE(fs::is_empty(folder.path()));
    write_volume(path, {{3, 4, 5}});
    abandon();
    EXPECT_EQ(io::open_volume(path)->info().shape, (Int3{3, 4, 5}));
  }
}

TEST(Formats, ATiffThatMayPass4GbIsBigTiff) {
  const auto version = [](int64_t depth) {
    const ScratchFolder folder;
    const auto writer = io::create_volume(folder / "a.tif", {{depth, 1000, 1000}, 1, io::SampleType::uint16});
    return int{read_file(fs::directory_iterator(folder.path())->path()).at(2)};
  };
  EXPECT_EQ(version(1900), 42);
  EXPECT_EQ(version(2100), 43);
}

TEST(Formats, AFolderOfOtherThingsIsNotReplaced) {
  const ScratchFolder folder;
  make_folder(folder / "a.zarr");
  write_file(folder / "a.zarr/notes.txt", "mine");
  EXPECT_THAT(refusal([&] { io::create_volume(folder / "a.zarr", {{1, 1, 1}}); }), HasSubstr("Move it away"));
}

TEST(Formats, EndingsKeepTheirSpelling) {
  EXPECT_EQ(io::volume_ending("a b/scan.1.NII.gz"), ".NII.gz");
  EXPECT_EQ(io::volume_ending("cells.ome.zarr/"), ".ome.zarr");
  EXPECT_EQ(io::volume_ending("scan.img"), "");
  EXPECT_EQ(io::label_type("a.nii", 0, 200), io::SampleType::uint8);
  EXPECT_EQ(io::label_type("a.mrc", 0, 127), io::SampleType::int8);
  EXPECT_EQ(io::label_type("a.mrc", 0, 128), io::SampleType::int16);
}

TEST(Samples, EveryHalfFloatSurvives) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    float value = 0;
    uint32_t again = 0;
    io::decode_samples({io::SampleType::float16}, reinterpret_cast<char*>(&bits), 2, 1, &value);
    io::encode_samples(io::SampleType::float16, &value, 1, reinterpret_cast<char*>(&again));
    ASSERT_EQ(again, (bits & 0x7fff) > 0x7c00 ? 0x7e00 : bits);
  }
}

TEST(Samples, IntegersAreRoundedAndClamped) {
  const std::array<float, 5> values{-1e30F, NAN, 1.6F, -1.6F, 1e30F};
  std::array<int32_t, 5> stored{};
  io::encode_samples(io::SampleType::int32, values.data(), 5, reinterpret_cast<char*>(stored.data()));
  EXPECT_THAT(stored, testing::ElementsAre(INT32_MIN, 0, 2, -2, INT32_MAX));
}

}  // namespace
}  // namespace shardseg::test
