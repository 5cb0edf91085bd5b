#include <fmt/ranges.h>

#include "core/fail.h"
#include "core/text.h"
#include "io/formats.h"
#include "io/geometry.h"
#include "io/meta/header.h"
#include "io/native.h"
#include "io/raw_writer.h"

namespace shardseg::io {
namespace {

/// Channels go on a fourth axis, since they arrive one after another.
std::string header_text(const VolumeInfo& info, const fs::path& data_file, int64_t packed_bytes) {
  const bool flat = NativeFields(meta::kNativeTag, info).get("axes") == "2" && info.shape[0] == 1;
  const int count = info.channels > 1 ? 4 : flat ? 2 : 3;
  // Without an orientation, the axes are ITK's own, as they are when it reads the input.
  const Geometry geometry = info.geometry.direction ? across_lps(info.geometry) : info.geometry;
  const Steps direction = geometry.direction.value_or(kPlainDirection);
  std::vector<double> matrix;
  std::vector<double> offset;
  std::vector<double> spacing;
  std::vector<int64_t> sizes;
  for (int i = 0; i < count; ++i) {
    for (int c = 0; c < count; ++c) matrix.push_back(i < 3 && c < 3 ? direction[2 - i][c] : i == c ? 1 : 0);
    offset.push_back(i < 3 ? geometry.origin[i] : 0);
    spacing.push_back(i < 3 && geometry.spacing ? (*geometry.spacing)[2 - i] : 1);
    sizes.push_back(i < 3 ? info.shape[2 - i] : info.channels);
  }
  // The size has a fixed width, as it is known only at the end.
  std::string text = fmt::format(
      "ObjectType = Image\nNDims = {}\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
      "CompressedData = True\nCompressedDataSize = {:<15}\n",
      count, packed_bytes);
  if (geometry.direction) text += fmt::format("TransformMatrix = {:.15g}\n", fmt::join(matrix, " "));
  if (geometry.direction || geometry.origin != Double3{})
    text += fmt::format("Offset = {}\n", fmt::join(offset, " "));
  if (geometry.spacing) text += fmt::format("ElementSpacing = {:.15g}\n", fmt::join(spacing, " "));
  if (geometry.unit != LengthUnit::unknown) text += "DistanceUnits = " + to_string(geometry.unit) + "\n";
  return text + fmt::format("DimSize = {}\nElementType = {}\nElementDataFile = {}\n", fmt::join(sizes, " "),
                            meta::kTypes[static_cast<size_t>(info.type)],
                            data_file.empty() ? "LOCAL" : data_file.filename().string());
}

}  // namespace

std::unique_ptr<VolumeWriter> create_meta(const fs::path& path, VolumeInfo info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  RawOutput output{.compression = Compression::zlib, .plain_header = true};
  if (lowercase(path.extension().string()) == ".mhd") {
    output.data_file = fs::path(path).replace_extension(".zraw");
    const std::string name = output.data_file.filename().string();
    if (name.find_first_of("\r\n%") != name.npos || name.starts_with("LIST") || name.starts_with(' '))
      refuse("{} has a name that a MetaImage header cannot hold. Rename it, or write .mha.", path.string());
  }
  output.final_header = [info, file = output.data_file](int64_t bytes) {
    return header_text(info, file, bytes);
  };
  output.header = output.final_header(0);
  return std::make_unique<RawWriter>(path, info, std::move(output));
}

}  // namespace shardseg::io
