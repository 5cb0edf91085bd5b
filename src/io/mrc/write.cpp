#include <cmath>
#include <cstring>

#include "io/cells/plain_file.h"
#include "io/checks.h"
#include "io/formats.h"
#include "io/mrc/header.h"
#include "io/raw_writer.h"
#include "io/samples.h"
#include "io/statistics.h"

namespace shardseg::io {
namespace {

using mrc::Header;

std::string bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof(header)};
}

/// IMOD negates the origin of a standard file, and of none other. So where the input is an older one with an
/// origin, the result must not claim the standard either.
void place_for_imod(Header& header, const Header& original) {
  constexpr int32_t kNoVersionYet = 21000;
  const bool stamped = original.imod_stamp == mrc::kImodStamp;
  const bool standard =
      (original.version >= mrc::kFirstStandardVersion && original.version < kNoVersionYet) ||
      (stamped && (original.imod_flags & mrc::kImodStandardOrigin) != 0);
  if (!standard && original.origin != std::array<float, 3>{}) header.version = 0;
  header.tilt_angles = original.tilt_angles;
  if (stamped) {
    header.imod_stamp = mrc::kImodStamp;
    header.imod_flags = mrc::kImodSignedBytes | (header.version != 0 ? mrc::kImodStandardOrigin : 0);
  } else if (original.axes == std::array{1, -2, 3}) {
    header.axes = original.axes;  // Rows from the top, which IMOD turns over.
  }
}

Header placed_header(const VolumeInfo& info) {
  Header header{.version = mrc::kFirstStandardVersion + 1};
  mrc::set_geometry(header, info);
  const std::string& native = info.native_header;
  if (!native.starts_with(mrc::kNativeTag) || native.size() != mrc::kNativeTag.size() + sizeof(Header))
    return header;
  Header original{};
  std::memcpy(&original, &native[mrc::kNativeTag.size()], sizeof(Header));
  if (mrc::geometry_of(original) != info.geometry) return header;
  if (*std::min_element(original.sampling.begin(), original.sampling.end()) > 0) {
    header.sampling = original.sampling;
    header.cell = original.cell;
  }
  header.start = original.start;
  header.angles = original.angles;
  header.origin = original.origin;
  place_for_imod(header, original);
  if (original.space_group == 0) header.space_group = 0;
  return header;
}

/// Viewers set their contrast by the header's statistics, which are known only at the end.
class MrcWriter final : public RawWriter {
 public:
  MrcWriter(const fs::path& path, const VolumeInfo& info, const Header& header)
      : RawWriter(path, info, {bytes_of(header)}), header_(header) {}

 private:
  void put_rows(std::string_view bytes, int64_t plane, int64_t first_row) override {
    stored_.resize(bytes.size() / sample_bytes(info_.type));
    decode_samples({info_.type}, bytes.data(), sample_bytes(info_.type), std::ssize(stored_), stored_.data());
    statistics_.add(stored_.data(), std::ssize(stored_));
    RawWriter::put_rows(bytes, plane, first_row);
  }

  void finish() override {
    if (statistics_.count > 0) {
      header_.min = static_cast<float>(statistics_.min);
      header_.max = static_cast<float>(statistics_.max);
      header_.mean = static_cast<float>(statistics_.mean());
      header_.deviation = static_cast<float>(statistics_.deviation());
      replace_header(bytes_of(header_));
    }
    RawWriter::finish();
  }

  Header header_;
  std::vector<float> stored_;
  ValueStatistics statistics_;
};

/// Also widens the type of `info`, if MRC lacks it.
Header full_header(const fs::path& path, VolumeInfo& info) {
  Header header = placed_header(info);
  if (info.type == SampleType::uint8) info.type = SampleType::uint16;  // Most readers take bytes as signed.
  if (sample_bytes(info.type) >= 4) info.type = SampleType::float32;
  for (const auto& mode : mrc::kModes) header.mode = mode.second == info.type ? mode.first : header.mode;

  const int64_t sections = info.channels * info.shape[0];
  if (sections > INT32_MAX) refuse("{} would have too many sections for MRC. Use Zarr.", path.string());
  for (int i = 0; i < 3; ++i) header.size[i] = static_cast<int32_t>(i == 2 ? sections : info.shape[2 - i]);
  if (info.channels > 1) {
    header.space_group = mrc::kVolumeStack;
    header.cell[2] *= static_cast<float>(info.shape[0]) / static_cast<float>(header.sampling[2]);
    header.sampling[2] = static_cast<int32_t>(info.shape[0]);
  }
  header.magic = {'M', 'A', 'P', ' '};
  header.machine_stamp = {0x44, 0x44, 0, 0};
  // The standard's way to say that the statistics are not known.
  header.max = header.deviation = -1;
  header.mean = -2;
  return header;
}

}  // namespace

std::unique_ptr<CellWriter> mrc_cells(const fs::path& path, VolumeInfo info, const CellOptions& options) {
  if (compression_of(path) != Compression::none) return nullptr;
  const auto with_values = [plain = full_header(path, info)](const Tally& all) {
    Header header = plain;
    const double count = std::max(static_cast<double>(all.count), 1.0);
    const double mean = all.sum / count;
    header.min = static_cast<float>(all.min);
    header.max = static_cast<float>(all.max);
    header.mean = static_cast<float>(mean);
    header.deviation = static_cast<float>(std::sqrt(std::max(all.squares / count - mean * mean, 0.0)));
    return bytes_of(header);
  };
  return write_in_cells(path, {info, with_values, true}, options);
}

std::unique_ptr<VolumeWriter> create_mrc(const fs::path& path, VolumeInfo info) {
  const Header header = full_header(path, info);
  const Compression compression = compression_of(path);
  if (compression == Compression::none) return std::make_unique<MrcWriter>(path, info, header);
  return std::make_unique<RawWriter>(path, info, RawOutput{bytes_of(header), compression});
}

}  // namespace shardseg::io
