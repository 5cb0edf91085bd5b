#include "io/axes.h"

#include "core/text.h"
#include "io/checks.h"

namespace shardseg::io {

void set_size(const fs::path& path, const std::vector<StoredAxis>& axes, VolumeInfo& info) {
  info.shape = {1, 1, 1};
  info.channels = 1;
  info.extra_axis = ExtraAxis::unnamed;
  for (const StoredAxis& axis : axes) {
    if (axis.role == StoredAxis::channel) {
      info.channels = capped_product(info.channels, axis.length);
      if (axis.length > 1) info.extra_axis = std::max(info.extra_axis, axis.meaning);
    } else {
      info.shape[axis.role] = axis.length;
    }
  }
  check_size(path, info);
}

std::vector<StoredAxis> array_axes(const std::vector<int64_t>& shape, std::string_view names) {
  constexpr int64_t kMostColours = 4;
  const auto count = static_cast<int>(shape.size());
  std::vector<StoredAxis> axes;
  for (const int64_t length : shape) axes.push_back({StoredAxis::channel, length});

  const std::string letters = lowercase(names);
  if (letters.size() == shape.size() && letters.find('x') != letters.npos &&
      letters.find('y') != letters.npos) {
    for (size_t i = 0; i < letters.size(); ++i) {
      if (letters[i] == 't') axes[i].meaning = ExtraAxis::time;
      if (letters[i] == 'c') axes[i].meaning = ExtraAxis::channels;
      if (letters[i] == 's') axes[i].meaning = ExtraAxis::colours;
    }
    axes[letters.find('x')].role = StoredAxis::width;
    axes[letters.find('y')].role = StoredAxis::height;
    // Stacks are often saved as a time series, or along an axis without a meaning.
    size_t depth = letters.find('z');
    if (depth == letters.npos) depth = letters.find_last_not_of("xycs");
    if (depth != letters.npos) axes[depth].role = StoredAxis::depth;
    return axes;
  }
  const bool colours_last = count == 4 && shape[3] <= kMostColours && shape[0] > kMostColours;
  const int last = count - (colours_last ? 2 : 1);
  for (int i = 0; i < 3 && i <= last; ++i) axes[last - i].role = static_cast<StoredAxis::Role>(2 - i);
  return axes;
}

std::string to_string(ExtraAxis axis) {
  constexpr std::array kNames{"channels", "channels", "colour planes", "layers", "time points"};
  return kNames[static_cast<size_t>(axis)];
}

Encoding numpy_encoding(const fs::path& path, std::string_view text) {
  std::optional<SampleType> type;
  if (text.size() == 3) type = sample_type(text[1] == 'b' ? 'u' : text[1], text[2] - '0');
  if (!type) refuse_unsupported(path, fmt::format("the data type '{}'", text.substr(0, 40)));
  return {*type, text[0] == '>'};
}

std::string numpy_type(SampleType type) {
  return fmt::format("{}{}{}", sample_bytes(type) == 1 ? '|' : '<', sample_kind(type), sample_bytes(type));
}

}  // namespace shardseg::io
