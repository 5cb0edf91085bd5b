#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cstring>
#include <fstream>

#include "io/bytes/sink.h"
#include "tests/io/probe.h"
#include "tests/io/volumes.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using testing::HasSubstr;

const io::VolumeInfo kSmall{
    {4, 5, 6}, 2, io::SampleType::int16, {Double3{1, 2, 3}, io::LengthUnit::micrometre}};

void put(const fs::path& path, const std::string& content) {
  std::ofstream(path, std::ios::binary) << content;
}

void put_compressed(const fs::path& path, const std::string& content) {
  io::OutputFile file(path, path);
  const auto sink = io::make_sink(file, io::compression_of(path));
  sink->write(content);
  sink->finish();
  file.close();
}

std::string mutated(std::string bytes, Random random) {
  const std::array<std::string, 8> kWords{"\xff\xff\xff\x7f",
                                          std::string(4, '\0'),
                                          "\xff\xff\xff\xff",
                                          "-1",
                                          "0",
                                          "99999999999",
                                          "1e308",
                                          "null"};
  for (int i = 0; i <= random.below(0, 3); ++i) {
    const Random draw = random.fork(i);
    const size_t at = draw.below(0, std::ssize(bytes));
    const std::string& word = kWords[draw.below(1, kWords.size())];
    if (draw.below(2, 2) == 0) {
      bytes[at] = static_cast<char>(draw.bits(3));
    } else {
      bytes.replace(at, draw.below(3, 4) == 0 ? 1 : word.size(), word);
    }
  }
  return bytes;
}

TEST(Damage, AFileCutAnywhereIsRefusedOnOpening) {
  const ScratchFolder folder;
  for (const std::string& ending : kEndings) {
    const fs::path path = folder / ("a" + ending);
    if (ending == ".zarr" || ending == ".n5") continue;  // Its chunks are opened when they are read.
    write_volume(path, kSmall);
    const fs::path file = io::open_volume(path)->files().back();
    const std::string whole = read_file(file);
    for (size_t length = 0; length < whole.size(); length += 1 + whole.size() / 150) {
      put(file, whole.substr(0, length));
      // A cut in the last few bytes may spare every voxel.
      const bool in_trailer = length + 12 >= whole.size();
      if (!in_trailer) {
        EXPECT_THAT(refusal([&] { io::open_volume(path); }), HasSubstr(file.filename())) << ending << length;
      }
    }
  }
}

TEST(Damage, AChangedFileIsReadOrRefused) {
  const ScratchFolder folder;
  for (const std::string& ending : kEndings) {
    const fs::path path = folder / ("a" + ending);
    write_volume(path, kSmall);
    const std::vector<fs::path> files = io::open_volume(path)->files();
    int refused = 0;
    for (int seed = 0; seed < 400; ++seed) {
      const fs::path& file = files[seed % files.size()];
      const std::string whole = read_file(file);
      put(file, mutated(whole, Random(seed).fork(ending)));
      // Any other exception, std::bad_alloc among them, fails the test.
      refused += refusal([&] { probe(path); }) == "not refused" ? 0 : 1;
      put(file, whole);
    }
    EXPECT_GT(refused, 0) << ending;
  }
}

TEST(Damage, AHeaderThatPromisesTooMuchIsRefusedOnOpening) {
  const ScratchFolder folder;
  write_volume(folder / "a.mrc", {{4, 5, 6}});
  std::string bytes = read_file(folder / "a.mrc");
  for (const std::string name : {"b.mrc", "b.mrc.gz", "b.mrc.bz2"}) {
    for (const int32_t side : {7, 8000, 20000, INT32_MAX}) {
      for (int axis = 0; axis < 3; ++axis) std::memcpy(&bytes[4 * axis], &side, 4);
      put_compressed(folder / name, bytes);
      // bzip2 stores no length, so a small shortfall shows only on reading.
      const bool on_reading = side == 7 && name == "b.mrc.bz2";
      EXPECT_THAT(
          refusal([&] { on_reading ? void(probe(folder / name)) : void(io::open_volume(folder / name)); }),
          HasSubstr(side <= 8000 ? "cut short" : "past the limits"));
    }
  }
}

TEST(Damage, AWrongChecksumIsFound) {
  const ScratchFolder folder;
  write_volume(folder / "a.nii.gz", kSmall);
  std::string bytes = read_file(folder / "a.nii.gz");
  bytes[bytes.size() - 6] ^= 1;
  put(folder / "a.nii.gz", bytes);
  EXPECT_THAT(refusal([&] { probe(folder / "a.nii.gz"); }), HasSubstr("damaged"));
}

TEST(Damage, WhatIsNoVolumeIsRefused) {
  const ScratchFolder folder;
  for (const std::string& ending : kEndings) {
    const fs::path path = folder / ("a" + ending);
    EXPECT_THAT(refusal([&] { io::open_volume(path); }), HasSubstr("No such file"));
    put(path, std::string(2000, 'x'));
    EXPECT_THAT(refusal([&] { io::open_volume(path); }), HasSubstr(path.string()));
    fs::remove(path);
    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    EXPECT_THAT(refusal([&] { io::open_volume(path); }), HasSubstr(path.string()));
  }
}

}  // namespace
}  // namespace shardseg::test
