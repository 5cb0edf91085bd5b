#include "io/zarr/written_metadata.h"

#include "core/json.h"
#include "io/axes.h"

namespace shardseg::io::zarr {
namespace {

Json array_of_version_2(const Json& shape, const Json& chunk, SampleType type) {
  return {
      {"zarr_format", 2},
      {"shape", shape},
      {"chunks", chunk},
      {"dtype", numpy_type(type)},
      {"fill_value", 0},
      {"order", "C"},
      {"filters", nullptr},
      {"dimension_separator", "/"},
      {"compressor", {{"id", "blosc"}, {"cname", "zstd"}, {"clevel", 1}, {"shuffle", 1}, {"blocksize", 0}}}};
}

Json array_of_version_3(const Json& shape, const Json& chunk, SampleType type, const Json& names) {
  const auto named = [](const char* name, const Json& configuration) {
    return Json{{"name", name}, {"configuration", configuration}};
  };
  const Json blosc{{"cname", "zstd"},
                   {"clevel", 1},
                   {"shuffle", "shuffle"},
                   {"typesize", sample_bytes(type)},
                   {"blocksize", 0}};
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", shape},
          {"data_type", to_string(type)},
          {"fill_value", 0},
          {"dimension_names", names},
          {"attributes", Json::object()},
          {"chunk_grid", named("regular", {{"chunk_shape", chunk}})},
          {"chunk_key_encoding", named("default", {{"separator", "/"}})},
          {"codecs", Json::array({named("bytes", {{"endian", "little"}}), named("blosc", blosc)})}};
}

/// What OME-Zarr 0.4 and 0.5 share.
Json multiscale_of(const Form& form, const Geometry& geometry) {
  // By LengthUnit.
  constexpr std::array kUnits{"", "angstrom", "nanometer", "micrometer", "millimeter", "centimeter", "meter"};
  const bool has_unit = geometry.spacing && geometry.unit != LengthUnit::unknown;
  Json axes;
  for (const char letter : form.array.letters) {
    Json axis{{"name", std::string{letter}}, {"type", letter == 'c' ? "channel" : "space"}};
    if (has_unit && letter != 'c') axis["unit"] = kUnits[static_cast<size_t>(geometry.unit)];
    axes.push_back(axis);
  }
  const Double3 origin{geometry.origin[2], geometry.origin[1], geometry.origin[0]};
  const Json scale{{"type", "scale"},
                   {"scale", form.array.per_axis(1.0, geometry.spacing.value_or(Double3{1, 1, 1}))}};
  const Json translation{{"type", "translation"}, {"translation", form.array.per_axis(0.0, origin)}};
  const Json level{{"path", form.array_folder().string()},
                   {"coordinateTransformations", Json::array({scale, translation})}};
  return {{"axes", axes}, {"datasets", Json::array({level})}};
}

}  // namespace

std::map<fs::path, std::string> metadata_files(const Form& form, const VolumeInfo& info, const Int3& chunk) {
  std::map<fs::path, std::string> files;
  const auto add = [&](const fs::path& name, const Json& content) {
    files[name] = dump_json(content, 2) + "\n";
  };
  const Json shape = form.array.per_axis(info.channels, info.shape);
  const Json chunk_shape = form.array.per_axis(int64_t{1}, chunk);
  Json attributes =
      form.ome ? Json::object() : spacing_attributes(form.array, info.geometry, ListOrder::slowest_first);
  if (form.version == 2) {
    add(form.array_folder() / ".zarray", array_of_version_2(shape, chunk_shape, info.type));
    if (!form.ome && form.array.named) attributes["_ARRAY_DIMENSIONS"] = form.array.names();
    if (!attributes.empty()) add(".zattrs", attributes);
  } else {
    Json array = array_of_version_3(shape, chunk_shape, info.type, form.array.names());
    array["attributes"] = attributes;
    add(form.array_folder() / "zarr.json", array);
  }
  if (!form.ome) return files;

  Json multiscale = multiscale_of(form, info.geometry);
  if (form.version == 2) {
    multiscale["version"] = "0.4";
    add(".zgroup", {{"zarr_format", 2}});
    add(".zattrs", {{"multiscales", Json::array({multiscale})}});
  } else {
    const Json ome{{"version", "0.5"}, {"multiscales", Json::array({multiscale})}};
    add("zarr.json", {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", {{"ome", ome}}}});
  }
  return files;
}

}  // namespace shardseg::io::zarr
