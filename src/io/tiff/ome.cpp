// The OME-XML in an OME-TIFF's first page.
#include <cmath>
#include <pugixml.hpp>

#include "io/checks.h"
#include "io/fields.h"
#include "io/geometry.h"
#include "io/tiff/stack.h"

namespace shardseg::io::tiff {
namespace {

/// Whatever their namespace prefix.
std::vector<pugi::xml_node> children(pugi::xml_node parent, std::string_view wanted) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node node : parent.children()) {
    const std::string_view name = node.name();
    if (name.substr(name.find(':') + 1) == wanted) found.push_back(node);
  }
  return found;
}

pugi::xml_node child(pugi::xml_node parent, std::string_view name) {
  const auto found = children(parent, name);
  return found.empty() ? pugi::xml_node() : found.front();
}

int64_t count(pugi::xml_node node, const std::string& name, int64_t otherwise) {
  return std::clamp<int64_t>(parse_integer(node.attribute(name.c_str()).value()).value_or(otherwise), 0,
                             INT32_MAX);
}

void read_geometry(pugi::xml_node pixels, Description& description) {
  const auto unit = [](pugi::xml_node node, const std::string& name) {
    return parse_unit(node.attribute((name + "Unit").c_str()).as_string("um"));
  };
  Geometry geometry{.unit = unit(pixels, "PhysicalSizeX")};
  const auto length = [&](pugi::xml_node node, const std::string& name, double otherwise) {
    const double value = parse_number(node.attribute(name.c_str()).value());
    return std::isnan(value) ? otherwise : value * unit_ratio(unit(node, name), geometry.unit);
  };
  const double flat = count(pixels, "SizeZ", 1) == 1 ? 1 : 0;
  const double depth = length(pixels, "PhysicalSizeZ", flat);
  const bool has_depth = valid_spacing({depth, 1, 1}).has_value();
  geometry.spacing = valid_spacing(
      {has_depth ? depth : 1, length(pixels, "PhysicalSizeY", 0), length(pixels, "PhysicalSizeX", 0)});
  if (!geometry.spacing) return;
  const pugi::xml_node plane = child(pixels, "Plane");
  geometry.origin = valid_origin(
      {length(plane, "PositionX", 0), length(plane, "PositionY", 0), length(plane, "PositionZ", 0)});
  if (has_depth) {
    description.geometry = geometry;
  } else {
    (*geometry.spacing)[0] = 0;
    description.partial_geometry = geometry;
  }
}

}  // namespace

std::optional<Description> describe_ome(const File& file, std::string_view text, int64_t samples) {
  if (!trimmed(text).starts_with('<') || text.find("OME") == text.npos) return std::nullopt;
  pugi::xml_document document;
  if (!document.load_buffer(text.data(), text.size()))
    refuse_damaged(file.name(), "its OME-XML cannot be parsed");
  const pugi::xml_node root = child(document, "OME");
  const pugi::xml_node pixels = child(child(root, "Image"), "Pixels");
  if (!pixels) return std::nullopt;

  const std::string order = pixels.attribute("DimensionOrder").as_string("XYZCT");
  if (order.size() != 5 || !order.starts_with("XY") ||
      !std::is_permutation(order.begin() + 2, order.end(), "ZCT")) {
    refuse_damaged(file.name(), "its OME-XML has no valid DimensionOrder");
  }
  Description description{.kind = "ome"};
  read_geometry(pixels, description);
  description.depth_spacing_given = !pixels.attribute("PhysicalSizeZ").empty();
  const char depth = count(pixels, "SizeZ", 1) == 1 ? 'T' : 'Z';
  for (const char letter : order.substr(2)) {
    const int64_t length = count(pixels, std::string("Size") + letter, 1);
    description.axes.push_back({letter == depth ? StoredAxis::depth : StoredAxis::channel,
                                letter == 'C' ? ceil_div(length, samples) : length,
                                letter == 'T' ? ExtraAxis::time : ExtraAxis::channels});
  }
  VolumeInfo planes;
  set_size(file.name(), description.axes, planes);

  for (const pugi::xml_node data : children(pixels, "TiffData")) {
    PlaneRun run{.first_page = count(data, "IFD", 0)};
    for (int i = 2; i >= 0; --i) {
      const int64_t index = count(data, std::string("First") + order[2 + i], 0);
      if (index >= description.axes[i].length)
        refuse_damaged(file.name(), "its OME-XML lists a plane outside the image");
      run.first_plane = run.first_plane * description.axes[i].length + index;
    }
    run.count = count(data, "PlaneCount", data.attribute("IFD").empty() ? INT32_MAX : 1);
    // A file is known by its UUID, since it may have been renamed.
    const pugi::xml_node uuid = child(data, "UUID");
    if (trimmed(uuid.child_value()) != root.attribute("UUID").value())
      run.file = uuid.attribute("FileName").value();
    description.runs.push_back(std::move(run));
  }
  const auto& runs = description.runs;
  if (std::all_of(runs.begin(), runs.end(), [&](const PlaneRun& run) { return run.file == runs[0].file; })) {
    for (PlaneRun& run : description.runs) run.file.clear();
  }
  return description;
}

std::string ome_text(const VolumeInfo& info) {
  // By LengthUnit. A description has to be ASCII.
  constexpr std::array kUnits{"reference frame", "&#197;", "nm", "&#181;m", "mm", "cm", "m"};
  const Geometry& geometry = known_geometry(info);
  const char* unit = kUnits[static_cast<size_t>(geometry.unit)];
  std::string sizes;
  std::string position;
  for (int c = 0; c < 3; ++c) {
    sizes += fmt::format(R"( Size{}="{}")", "XYZ"[c], info.shape[2 - c]);
    if (!geometry.spacing) continue;
    if ((*geometry.spacing)[2 - c] > 0)
      sizes += fmt::format(R"( PhysicalSize{0}="{1}" PhysicalSize{0}Unit="{2}")", "XYZ"[c],
                           (*geometry.spacing)[2 - c], unit);
    position +=
        fmt::format(R"( Position{0}="{1}" Position{0}Unit="{2}")", "XYZ"[c], geometry.origin[c], unit);
  }
  std::string inside;
  for (int64_t c = 0; c < info.channels; ++c)
    inside += fmt::format(R"(<Channel ID="Channel:0:{}" SamplesPerPixel="1"/>)", c);
  inside += fmt::format(R"(<TiffData IFD="0" PlaneCount="{}"/>)", info.channels * info.shape[0]);
  if (geometry.origin != Double3{})
    inside += fmt::format(R"(<Plane TheZ="0" TheC="0" TheT="0"{}/>)", position);
  return fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">)"
      R"(<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="{}"{} SizeC="{}" SizeT="1">{})"
      "</Pixels></Image></OME>",
      c_type_name(info.type), sizes, info.channels, inside);
}

}  // namespace shardseg::io::tiff
