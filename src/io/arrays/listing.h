#pragma once

#include <functional>
#include <optional>

#include "core/files.h"

// Finding the arrays in a container.
namespace shardseg::io {

struct ListedArray {
  std::string name;  // Its path inside the group that was listed.
  size_t axes = 0;
};

/// 2 for "s2", as N5's programs name the levels of a pyramid.
std::optional<size_t> pyramid_level(const std::string& name);
/// Sorted, with each pyramid once, and without what is too flat to be an image here.
std::vector<std::string> image_names(const std::vector<ListedArray>& arrays);
/// The array that `group` stands for. Refuses a group where none is obvious.
std::string choose_array(const fs::path& group, const std::vector<ListedArray>& arrays);

/// Calls `visit` with `root` and the folders below it, each with its inner path. It says whether to go
/// deeper.
void walk_groups(const fs::path& root, const std::function<bool(const fs::path&, const std::string&)>& visit);

}  // namespace shardseg::io
