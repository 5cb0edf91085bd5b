#include "io/zarr/written_metadata.h"

#include "core/json.h"
#include "core/text.h"
#include "io/png.h"

namespace shardseg::io::zarr {
namespace {

Json array_of_version_2(const Json& shape, const Json& chunk, SampleType type, const Json& fill) {
  return {
      {"zarr_format", 2},
      {"shape", shape},
      {"chunks", chunk},
      {"dtype", numpy_type(type)},
      {"fill_value", fill},
      {"order", "C"},
      {"filters", nullptr},
      {"dimension_separator", "/"},
      {"compressor", {{"id", "blosc"}, {"cname", "zstd"}, {"clevel", 1}, {"shuffle", 1}, {"blocksize", 0}}}};
}

/// `shard` is null without shards.
Json array_of_version_3(const Json& shape, const Json& chunk, const Json& shard, SampleType type,
                        const Json& fill) {
  const auto named = [](const char* name, const Json& configuration) {
    return Json{{"name", name}, {"configuration", configuration}};
  };
  const Json blosc{{"cname", "zstd"},
                   {"clevel", 1},
                   {"shuffle", "shuffle"},
                   {"typesize", sample_bytes(type)},
                   {"blocksize", 0}};
  const Json bytes = named("bytes", {{"endian", "little"}});
  Json codecs = Json::array({bytes, named("blosc", blosc)});
  if (!shard.is_null()) {
    const Json sharding{{"chunk_shape", chunk},
                        {"codecs", codecs},
                        {"index_codecs", Json::array({bytes, {{"name", "crc32c"}}})},
                        {"index_location", "end"}};
    codecs = Json::array({named("sharding_indexed", sharding)});
  }
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", shape},
          {"data_type", to_string(type)},
          {"fill_value", fill},
          {"chunk_grid", named("regular", {{"chunk_shape", shard.is_null() ? chunk : shard}})},
          {"chunk_key_encoding", named("default", {{"separator", "/"}})},
          {"codecs", codecs}};
}

/// What OME-Zarr 0.4 and 0.5 share.
Json multiscale_of(const Form& form, const Geometry& geometry, const std::vector<Level>& levels) {
  // By LengthUnit.
  constexpr std::array kUnits{"", "angstrom", "nanometer", "micrometer", "millimeter", "centimeter", "meter"};
  const bool has_unit = geometry.spacing && geometry.unit != LengthUnit::unknown;
  Json axes;
  for (const char letter : form.array.letters) {
    Json axis{{"name", std::string{letter}}, {"type", letter == 'c' ? "channel" : "space"}};
    if (has_unit && letter != 'c') axis["unit"] = kUnits[static_cast<size_t>(geometry.unit)];
    axes.push_back(axis);
  }
  Json datasets;
  for (const Level& level : levels) {
    Double3 spacing = geometry.spacing.value_or(Double3{1, 1, 1});
    Double3 origin{};
    for (int a = 0; a < 3; ++a) {
      // A coarse voxel's centre lies amid the fine ones that it stands for.
      origin[a] = geometry.origin[2 - a] + spacing[a] * static_cast<double>(level.scale[a] - 1) / 2;
      spacing[a] *= static_cast<double>(level.scale[a]);
    }
    const Json scale{{"type", "scale"}, {"scale", form.array.per_axis(1.0, spacing)}};
    const Json translation{{"type", "translation"}, {"translation", form.array.per_axis(0.0, origin)}};
    datasets.push_back({{"path", form.array_folder(datasets.size()).string()},
                        {"coordinateTransformations", Json::array({scale, translation})}});
  }
  return {{"axes", axes}, {"datasets", datasets}};
}

Json legend_of(const std::vector<Segment>& labels) {
  Json colours;
  Json properties;
  for (const Segment& label : labels) {
    const Colour colour = colours.empty() ? Colour{} : class_colour(std::ssize(colours));
    const int opacity = colours.empty() ? 0 : 255;
    colours.push_back({{"label-value", label.value}, {"rgba", {colour[0], colour[1], colour[2], opacity}}});
    properties.push_back({{"label-value", label.value}, {"name", label.name}});
  }
  return {{"colors", colours}, {"properties", properties}};
}

Json group_attributes(const Form& form, const Geometry& geometry, const std::vector<Level>& levels,
                      const std::vector<Segment>& labels) {
  Json all{{"multiscales", Json::array({multiscale_of(form, geometry, levels)})}};
  if (!labels.empty()) all["image-label"] = legend_of(labels);
  if (form.version == 3) {
    all["version"] = "0.5";
    return {{"ome", all}};
  }
  all["multiscales"][0]["version"] = "0.4";
  if (!labels.empty()) all["image-label"]["version"] = "0.4";
  return all;
}

}  // namespace

Array Form::array_at(const fs::path& store, size_t number, const Level& level, SampleType type) const {
  Array written{.folder = ome ? store / array_folder(number) : store,
                .version = version,
                .chunk = array.per_axis(int64_t{1}, level.chunk),
                .encoding = {type},
                .codecs = {Codec::blosc},
                .key_prefix = version == 3 ? "c" : "",
                .key_separator = "/"};
  if (level.shard[0] > 0)
    written.sharding = {
        array.per_axis(int64_t{1}, per_axis([&](int a) { return level.shard[a] / level.chunk[a]; }))};
  return written;
}

Form form_of(const fs::path& path, const VolumeInfo& info, bool newest) {
  const NativeFields native(kNativeTag, info);
  const bool named_ome = lowercase(volume_ending(path)) == ".ome.zarr";
  return {native.get("version") == "3" || (newest && named_ome) ? 3 : 2,
          named_ome || native.get("kind") != "array", form_for(info, native)};
}

std::vector<std::pair<fs::path, std::string>> metadata_files(const Form& form, const VolumeInfo& info,
                                                             const std::vector<Level>& levels,
                                                             const CellOptions& options) {
  std::vector<std::pair<fs::path, std::string>> files;
  const auto add = [&](const fs::path& name, const Json& content) {
    files.emplace_back(name, dump_json(content, 2) + "\n");
  };
  Json attributes =
      form.ome ? Json::object() : spacing_attributes(form.array, info.geometry, ListOrder::slowest_first);
  if (form.version == 2 && !form.ome && form.array.named)
    attributes["_ARRAY_DIMENSIONS"] = form.array.names();
  if (form.version == 2 && !attributes.empty()) add(".zattrs", attributes);
  const Json fill = std::llround(options.blank);
  for (size_t i = 0; i < levels.size(); ++i) {
    const Json shape = form.array.per_axis(info.channels, levels[i].shape);
    const Json chunk = form.array.per_axis(int64_t{1}, levels[i].chunk);
    if (form.version == 2) {
      add(form.array_folder(i) / ".zarray", array_of_version_2(shape, chunk, info.type, fill));
      continue;
    }
    const Json shard =
        levels[i].shard[0] > 0 ? Json(form.array.per_axis(int64_t{1}, levels[i].shard)) : Json();
    Json array = array_of_version_3(shape, chunk, shard, info.type, fill);
    array["dimension_names"] = form.array.names();
    array["attributes"] = attributes;
    add(form.array_folder(i) / "zarr.json", array);
  }
  if (!form.ome) return files;
  attributes = group_attributes(form, info.geometry, levels, options.labels);
  if (form.version == 3) {
    add("zarr.json", {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", attributes}});
  } else {
    add(".zattrs", attributes);
    add(".zgroup", {{"zarr_format", 2}});
  }
  return files;
}

}  // namespace shardseg::io::zarr
