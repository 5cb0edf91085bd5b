#include <map>

#include "core/text.h"
#include "io/checks.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/geometry.h"
#include "io/meta/header.h"
#include "io/native.h"
#include "io/nrrd/header.h"
#include "io/raw_reader.h"

namespace shardseg::io {
namespace {

class Header {
 public:
  explicit Header(ByteSource& file) : path_(file.path()) {
    constexpr int64_t kLongest = 1 << 20;  // Converters copy every DICOM tag into it.
    const std::string start = file.text(0, kLongest);
    size_t at = start.starts_with("\xef\xbb\xbf") ? 3 : 0;
    while (at < start.size() && !fields_.contains("elementdatafile")) {
      const size_t end = std::min(start.find('\n', at), start.size());
      const std::string_view line = std::string_view(start).substr(at, end - at);
      if (const size_t sign = line.find_first_of("=:"); sign != line.npos)
        fields_[lowercase(trimmed(line.substr(0, sign)))] = trimmed(line.substr(sign + 1));
      at = std::min(end + 1, start.size());
    }
    length = static_cast<int64_t>(at);
    if (text("DimSize").empty() || text("ElementDataFile").empty()) {
      refuse(
          "{} is not a MetaImage: it lacks DimSize or ElementDataFile. Check its ending, or copy it again.",
          path_.string());
    }
  }

  /// Of the first name that the header has.
  template <class... Names>
  std::string text(Names... names) const {
    for (const char* name : {names...}) {
      if (const auto found = fields_.find(lowercase(name)); found != fields_.end()) return found->second;
    }
    return "";
  }

  bool flag(const char* name, bool otherwise = false) const {
    return text(name).empty() ? otherwise : std::string_view("Tt1").find(text(name)[0]) != std::string::npos;
  }

  int64_t integer(const char* name, int64_t otherwise) const {
    const auto value = text(name).empty() ? otherwise : parse_integer(text(name));
    if (!value) refuse_damaged(path_, fmt::format("its {} is no whole number", name));
    return *value;
  }

  /// None, or at least `count`.
  template <class... Names>
  std::vector<double> numbers(size_t count, const char* name, Names... others) const {
    std::vector<double> values;
    for (const std::string& word : split(text(name, others...), " \t,")) values.push_back(parse_number(word));
    if (!values.empty() && values.size() < count)
      refuse_damaged(path_, fmt::format("its {} has {} numbers instead of {}", name, values.size(), count));
    return values;
  }

  int64_t length = 0;

 private:
  fs::path path_;
  std::map<std::string, std::string> fields_;
};

SampleType type_of(const fs::path& path, const Header& header) {
  std::string name = lowercase(header.text("ElementType"));
  if (name.ends_with("_array")) name.resize(name.size() - 6);
  if (name == "met_long") return SampleType::int32;
  if (name == "met_ulong") return SampleType::uint32;
  for (size_t index = 0; index < meta::kTypes.size() && !name.empty(); ++index) {
    if (name == lowercase(meta::kTypes[index])) return static_cast<SampleType>(index);
  }
  refuse_unsupported(path, fmt::format("the data type '{}'", header.text("ElementType").substr(0, 40)));
}

std::vector<StoredAxis> axes_of(const fs::path& path, const Header& header) {
  constexpr int64_t kMostAxes = 10;
  const std::vector<std::string> sizes = split(header.text("DimSize"), " \t,");
  const int64_t count = header.integer("NDims", std::ssize(sizes));
  if (count < 1 || count > std::min(kMostAxes, std::ssize(sizes)))
    refuse_damaged(path, "its NDims and DimSize disagree");
  std::vector<StoredAxis> axes{
      {StoredAxis::channel, header.integer("ElementNumberOfChannels", 1), ExtraAxis::channels}};
  for (int i = 0; i < count; ++i) {
    axes.push_back({i < 3 ? static_cast<StoredAxis::Role>(2 - i) : StoredAxis::channel,
                    parse_integer(sizes[i]).value_or(0)});
  }
  return axes;
}

/// The matrix has a row for each axis, in left-posterior-superior space.
Geometry geometry_of(const Header& header, size_t count) {
  const size_t spatial = std::min<size_t>(count, 3);
  const auto spacing = header.numbers(spatial, "ElementSpacing", "ElementSize");
  const auto offset = header.numbers(spatial, "Offset", "Position", "Origin");
  const auto matrix = header.numbers(count * count, "TransformMatrix", "Rotation", "Orientation");
  Steps steps = kPlainDirection;
  Double3 origin{};
  for (size_t i = 0; i < spatial; ++i) {
    for (size_t c = 0; c < spatial; ++c) {
      if (!matrix.empty()) steps[2 - i][c] = matrix[i * count + c];
      if (!spacing.empty()) steps[2 - i][c] *= spacing[i];
    }
    if (!offset.empty()) origin[i] = offset[i];
  }
  Geometry geometry{.unit = parse_unit(header.text("DistanceUnits")), .origin = valid_origin(origin)};
  set_steps(geometry, steps);
  if (!geometry.direction && spacing.size() >= 3)
    geometry.spacing = valid_spacing({spacing[2], spacing[1], spacing[0]});
  if (spacing.empty()) geometry.spacing.reset();
  if (matrix.empty() && spacing.empty() && offset.empty()) geometry.direction.reset();
  return geometry.direction ? across_lps(geometry) : geometry;
}

fs::path data_file(const fs::path& path, const std::string& name) {
  fs::path file = path.parent_path() / name;
  if (is_file(file)) return file;
  if (name.starts_with("LIST") || name.find('%') != name.npos)
    refuse_unsupported(path, "its voxels in a list of files");
  refuse("{} is only a header, and its voxels are missing. Put {} beside it.", path.string(),
         name.substr(0, 300));
}

}  // namespace

std::unique_ptr<VolumeReader> open_meta(const fs::path& path) {
  auto source = open_file(path);
  const Header header(*source);
  const std::string object = header.text("ObjectType");
  if (!object.empty() && lowercase(object) != "image")
    refuse_unsupported(path, fmt::format("an object of the type '{}'", object.substr(0, 40)));
  const bool big_endian = header.flag("BinaryDataByteOrderMSB", header.flag("ElementByteOrderMSB"));
  RawLayout layout{0, {type_of(path, header), big_endian}, axes_of(path, header)};
  VolumeInfo info;
  set_size(path, layout.axes, info);
  info.geometry = geometry_of(header, layout.axes.size() - 1);
  NativeFields native;
  native.set("axes", std::to_string(layout.axes.size() - 1));
  info.native_header = native.encoded(meta::kNativeTag);

  const bool local = lowercase(header.text("ElementDataFile")) == "local";
  if (!local) source = open_file(data_file(path, header.text("ElementDataFile")));
  const int64_t skip = header.integer("HeaderSize", 0);
  if (skip < -1 || skip > kMostSamples) refuse_damaged(path, fmt::format("its HeaderSize is {}", skip));
  const int64_t start = skip > 0 ? skip : local ? header.length : 0;
  const int64_t bytes = product(info.shape) * info.channels * sample_bytes(layout.encoding.type);
  if (!header.flag("BinaryData", true)) {
    layout.encoding.big_endian = false;
    source = nrrd::open_text(std::move(source), start, layout.encoding.type, false);
  } else if (header.flag("CompressedData")) {
    source->expect(start + std::clamp<int64_t>(header.integer("CompressedDataSize", 0), 0, kMostSamples));
    const bool sized = header.integer("CompressedDataSize", 0) > 0;
    source = decompress(std::move(source), sized ? Compression::zlib : Compression::gzip, start);
  } else {
    layout.offset = skip < 0 ? std::max(start, source->size() - bytes) : start;
    // The surplus is most likely another format's header, or the type is wrong.
    if (!local && skip == 0 && source->size() > bytes + 2) {
      refuse(
          "{} describes {} bytes of voxels, but there are {}. Correct its DimSize, ElementType or "
          "HeaderSize.",
          path.string(), bytes, source->size());
    }
  }
  return open_raw(path, std::move(info), layout, std::move(source));
}

}  // namespace shardseg::io
