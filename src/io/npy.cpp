#include <fmt/ranges.h>

#include <cstring>

#include "io/cells/plain_file.h"
#include "io/checks.h"
#include "io/fields.h"
#include "io/formats.h"
#include "io/raw_reader.h"
#include "io/raw_writer.h"

namespace shardseg::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kNativeFlat = "npy/1:2D";
constexpr uint32_t kLongestHeader = 1 << 16;

std::string npy_header(const VolumeInfo& info) {
  std::vector<int64_t> shape(info.shape.begin(), info.shape.end());
  if (info.channels > 1) {
    shape.insert(shape.begin(), info.channels);
    // A leading 1 keeps a narrow volume from being read as [D, H, W, colours].
    if (array_axes(shape).back().role == StoredAxis::channel) shape.insert(shape.begin(), 1);
  } else if (info.native_header == kNativeFlat && shape[0] == 1) {
    shape.erase(shape.begin());
  }
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}",
                                 numpy_type(info.type), fmt::join(shape, ", "));
  constexpr int64_t kPrefix = 10;
  text.resize(round_up(kPrefix + std::ssize(text) + 1, 64) - kPrefix - 1, ' ');
  text += '\n';
  const std::string prefix{1, 0, static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + prefix + text;
}

}  // namespace

std::unique_ptr<VolumeReader> open_npy(const fs::path& path) {
  auto source = open_file(path);
  const std::string start = source->text(0, 12);
  if (start.size() < 12 || !start.starts_with(kMagic)) {
    refuse("{} is not an NPY file. Check its ending, or save it with numpy.save.", path.string());
  }
  const int length_bytes = start[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &start[8], length_bytes);
  if (length > kLongestHeader) refuse_damaged(path, fmt::format("its header claims {} bytes", length));
  std::string header(length, '\0');
  source->read(8 + length_bytes, length, header.data());
  std::replace(header.begin(), header.end(), '"', '\'');

  if (value_after(header, "'descr'", '[', ']')) refuse_unsupported(path, "records with named fields");
  const auto type = value_after(header, "'descr'", '\'', '\'');
  const auto lengths = value_after(header, "'shape'", '(', ')');
  if (!type || !lengths) refuse_damaged(path, "its header lacks the type or the shape");
  std::vector<int64_t> shape;
  for (const std::string& word : split(*lengths, ", L")) shape.push_back(parse_integer(word).value_or(0));
  if (shape.empty()) refuse_unsupported(path, "a single value");

  RawLayout layout{8 + length_bytes + length, numpy_encoding(path, *type), array_axes(shape)};
  if (!value_after(header, "'fortran_order'", 'T', 'e')) std::reverse(layout.axes.begin(), layout.axes.end());
  VolumeInfo info;
  if (shape.size() == 2) info.native_header = kNativeFlat;
  return open_raw(path, std::move(info), layout, std::move(source));
}

std::unique_ptr<VolumeWriter> create_npy(const fs::path& path, VolumeInfo info) {
  return std::make_unique<RawWriter>(path, info, RawOutput{npy_header(info)});
}

std::unique_ptr<CellWriter> npy_cells(const fs::path& path, VolumeInfo info, const CellOptions& options) {
  return write_in_cells(path, {info, [info](const Tally&) { return npy_header(info); }}, options);
}

}  // namespace shardseg::io
