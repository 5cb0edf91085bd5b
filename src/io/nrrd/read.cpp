#include "core/text.h"
#include "io/checks.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/nrrd/header.h"
#include "io/raw_reader.h"

namespace shardseg::io {
namespace {

using nrrd::Header;

SampleType type_of(const Header& header) {
  // By SampleType. The C names come with and without "signed" and "int", so those are dropped first.
  const std::array<std::string, 8> kIntegers{"uchar", "char", "ushort",    "short",
                                             "uint",  "int",  "ulonglong", "longlong"};
  const std::string given = lowercase(header.text("type"));
  if (given == "float") return SampleType::float32;
  if (given == "double") return SampleType::float64;
  std::string name;
  for (const std::string& word : split(given)) {
    if (word != "signed" && (word != "int" || name.size() < 2)) name += word == "unsigned" ? "u" : word;
  }
  for (size_t index = 0; index < kIntegers.size(); ++index) {
    const auto type = static_cast<SampleType>(index);
    if (name == kIntegers[index] || name == to_string(type) || name == to_string(type) + "_t") return type;
  }
  refuse_unsupported(header.path, fmt::format("the data type '{}'", given.substr(0, 40)));
}

fs::path data_file(const Header& header) {
  const std::string name = header.text("datafile");
  fs::path path = header.path.parent_path() / name;
  if (is_file(path)) return path;
  if (name.starts_with("LIST") || name.find('%') != name.npos) {
    refuse_unsupported(header.path, "its voxels in a list of files");
  }
  refuse("{} is only a header, and its voxels are missing. Put {} beside it.", header.path.string(),
         name.substr(0, 300));
}

int64_t skip_lines(ByteSource& file, int64_t at, int64_t lines) {
  while (lines > 0) {
    const std::string text = file.text(at, 1 << 16);
    if (text.empty()) refuse_damaged(file.path(), "it has fewer lines than 'line skip' says");
    for (size_t i = 0; i < text.size() && lines > 0; ++i, ++at) lines -= text[i] == '\n' ? 1 : 0;
  }
  return at;
}

}  // namespace

std::unique_ptr<VolumeReader> open_nrrd(const fs::path& path) {
  auto source = open_file(path);
  const Header header = nrrd::read_header(*source);
  RawLayout layout{0, {type_of(header), lowercase(header.text("endian")) == "big"}, nrrd::axes_of(header)};
  VolumeInfo info;
  set_size(path, layout.axes, info);
  nrrd::read_segments(header, info);
  info.geometry = nrrd::geometry_of(header, layout.axes);
  info.native_header = nrrd::native_fields(header, layout.axes, info.geometry).encoded(nrrd::kNativeTag);

  const bool detached = header.fields.contains("datafile");
  if (detached) source = open_file(data_file(header));
  const int64_t skip = header.integer("byteskip", 0);
  if (skip < -1 || skip > kMostSamples) refuse_damaged(path, fmt::format("its 'byte skip' is {}", skip));
  const int64_t start = skip_lines(*source, detached ? 0 : header.length, header.integer("lineskip", 0));
  const int64_t bytes = product(info.shape) * info.channels * sample_bytes(layout.encoding.type);

  const std::string encoding = lowercase(header.text("encoding"));
  const bool gzip = encoding == "gzip" || encoding == "gz";
  const bool compressed = gzip || encoding == "bzip2" || encoding == "bz2";
  if (compressed || encoding == "raw") {
    if (compressed)
      source = decompress(std::move(source), gzip ? Compression::gzip : Compression::bzip2, start);
    const int64_t first = compressed ? 0 : start;
    layout.offset = skip >= 0 ? first + skip : std::max(first, source->size() - bytes);
  } else if (encoding == "hex" || encoding == "ascii" || encoding == "text" || encoding == "txt") {
    layout.encoding.big_endian &= encoding == "hex";
    source = nrrd::open_text(std::move(source), start + std::max<int64_t>(skip, 0), layout.encoding.type,
                             encoding == "hex");
  } else {
    refuse_unsupported(path, fmt::format("the encoding '{}'", encoding.substr(0, 40)));
  }
  // The surplus is most likely another format's header, which would be taken for voxels.
  if ((compressed || detached) && skip == 0 && !source->ends_at(layout.offset + bytes) &&
      source->size() > layout.offset + bytes) {
    refuse("{} describes {} bytes of voxels, but there are {}. Correct its 'sizes', 'type' or 'byte skip'.",
           path.string(), bytes, source->size() - layout.offset);
  }
  return open_raw(path, std::move(info), layout, std::move(source));
}

}  // namespace shardseg::io
