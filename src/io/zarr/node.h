#pragma once

#include "io/arrays/json.h"
#include "io/objects.h"
#include "io/zarr/array.h"

namespace shardseg::io::zarr {

/// The metadata in one folder, of either version.
struct Node {
  explicit Node(fs::path path) : folder(std::move(path)) {
    if (const Json all = read_metadata_file(folder / "zarr.json"); !all.is_null()) {
      attributes = member(all, "attributes");
      if (text(member(all, "node_type")) == "array") array = all;
      return;
    }
    array = read_metadata_file(folder / ".zarray");
    attributes = read_metadata_file(folder / ".zattrs");
  }

  /// The first image's pyramid, or null.
  const Json& multiscale() const {
    const Json& list =
        member(member(attributes, "ome").is_object() ? attributes.at("ome") : attributes, "multiscales");
    return list.is_array() ? list.at(0) : list;
  }

  fs::path folder;
  Json array;  // Null for a group.
  Json attributes;
};

Array array_of(const Node& node);

}  // namespace shardseg::io::zarr
