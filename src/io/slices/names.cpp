// A name is cut into numbers and the texts between them. The numbers that differ between files are axes, and
// the word before each says which.
#include "io/slices/names.h"

#include <map>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/native.h"
#include "io/slices/folder.h"

namespace shardseg::io {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";

enum class Role : uint8_t { unknown, depth, channel, time, tile };

Role role_after(const std::string& text) {
  static const std::map<std::string, Role> kWords{
      {"z", Role::depth},      {"zs", Role::depth},        {"slice", Role::depth},  {"section", Role::depth},
      {"plane", Role::depth},  {"depth", Role::depth},     {"c", Role::channel},    {"ch", Role::channel},
      {"chan", Role::channel}, {"channel", Role::channel}, {"w", Role::channel},    {"t", Role::time},
      {"tp", Role::time},      {"time", Role::time},       {"frame", Role::time},   {"x", Role::tile},
      {"y", Role::tile},       {"r", Role::tile},          {"row", Role::tile},     {"col", Role::tile},
      {"tile", Role::tile},    {"pos", Role::tile},        {"position", Role::tile}};
  const std::string front = text.substr(0, text.find_last_not_of("_-= ") + 1);
  const auto found = kWords.find(front.substr(front.find_last_not_of(kLetters) + 1));
  return found == kWords.end() ? Role::unknown : found->second;
}

struct Name {
  std::vector<std::string> texts;  // Before each number, and after the last.
  std::vector<double> numbers;

  explicit Name(const fs::path& file) {
    const std::string stem = lowercase(file.stem().string());
    size_t at = 0;
    for (size_t start = 0; (start = stem.find_first_of(kDigits, at)) != stem.npos;) {
      texts.push_back(stem.substr(at, start - at));
      at = std::min(stem.find_first_not_of(kDigits, start), stem.size());
      // A position, as in "z1.25".
      if (role_after(texts.back()) == Role::depth && at + 1 < stem.size() && stem[at] == '.' &&
          kDigits.find(stem[at + 1]) != kDigits.npos) {
        at = std::min(stem.find_first_not_of(kDigits, at + 1), stem.size());
      }
      const double number = parse_number(stem.substr(start, std::min<size_t>(at - start, 100)));
      numbers.push_back(number);
    }
    texts.push_back(stem.substr(at));
  }
};

/// A number that differs between the files.
struct Field {
  size_t index;
  Role role;
  std::set<double> values;
};

/// "z-2" is negative only beside a "z2".
void read_signs(std::vector<Name>& names) {
  for (size_t i = 0; i < names[0].numbers.size(); ++i) {
    std::set<std::string> texts;
    for (const Name& name : names) {
      if (i < name.numbers.size()) texts.insert(name.texts[i]);
    }
    if (texts.size() != 2) continue;
    const std::string& plain = *texts.begin();
    const std::string minus = (plain.ends_with('+') ? plain.substr(0, plain.size() - 1) : plain) + '-';
    for (Name& name : names) {
      if (i >= name.numbers.size() || name.texts[i] != minus) continue;
      name.texts[i] = plain;
      name.numbers[i] = -name.numbers[i];
    }
  }
}

[[noreturn]] void refuse_several(const fs::path& folder, const fs::path& one, const fs::path& other) {
  refuse(
      "{} holds the slices of several volumes, tiles or channels, such as {} and {}. Give each volume a "
      "folder of its own, and number channels as in z001_c0 and z001_c1.",
      folder.string(), one.filename().string(), other.filename().string());
}

/// For names that follow no single pattern, as "dapi_1" and "gfp_1".
void check_mixed_names(const fs::path& folder, const std::vector<Name>& names, SliceOrder& order) {
  std::map<std::vector<std::string>, std::vector<size_t>> families;
  for (size_t i = 0; i < names.size(); ++i) families[names[i].texts].push_back(i);
  const auto numbers_of = [&](const std::vector<size_t>& family) {
    std::vector<std::vector<double>> numbers;
    for (const size_t i : family) numbers.push_back(names[i].numbers);
    return numbers;
  };
  const std::vector<size_t>& first = families.begin()->second;
  const std::vector<size_t>& last = families.rbegin()->second;
  if (first.size() > 1 && numbers_of(first) == numbers_of(last))
    refuse_several(folder, order.files[first[0]], order.files[last[0]]);
  if (families.size() == names.size()) return;  // Named "a", "b" and so on.
  order.doubts.push_back(
      {"mixed slice names",
       fmt::format(
           "{} has slices that are named differently, such as {} and {}. All are stacked by name. Move "
           "away any that are no part of the volume.",
           folder.string(), order.files[first[0]].filename().string(),
           order.files[last[0]].filename().string())});
}

void check_numbering(const fs::path& folder, const Field& field, SliceOrder& order) {
  const std::vector<double> values(field.values.begin(), field.values.end());
  std::vector<double> steps(values.size());
  std::adjacent_difference(values.begin(), values.end(), steps.begin());
  const auto [least, most] = std::minmax_element(steps.begin() + 1, steps.end());
  if (*most < 1.5 * *least) return;
  const auto after = most - steps.begin();
  order.doubts.push_back(
      {"missing slices",
       fmt::format("The numbers of the slices in {} jump from {} to {}. They are stacked without "
                   "a gap. Add the missing ones, or renumber them.",
                   folder.string(), values[after - 1], values[after])});
}

std::vector<Field> varying_fields(const std::vector<Name>& names) {
  std::vector<Field> fields;
  for (size_t i = 0; i < names[0].numbers.size(); ++i) {
    Field field{i, role_after(names[0].texts[i])};
    for (const Name& name : names) field.values.insert(name.numbers[i]);
    if (field.values.size() > 1) fields.push_back(std::move(field));
  }
  return fields;
}

void sort_by(const std::vector<Field>& fields, const std::vector<Name>& names, SliceOrder& order) {
  std::multimap<std::vector<double>, fs::path> sorted;
  for (size_t i = 0; i < names.size(); ++i) {
    std::vector<double> key;
    for (const Field& field : fields) key.push_back(names[i].numbers[field.index]);
    sorted.emplace(key, order.files[i]);
  }
  order.files.clear();
  for (const auto& entry : sorted) order.files.push_back(entry.second);
}

/// For two or more numbers, of which one at least is named. One that is not is the depth.
void arrange_grid(const fs::path& folder, std::vector<Field> fields, const std::vector<Name>& names,
                  SliceOrder& order) {
  const auto find = [&](Role role) {
    return std::find_if(fields.begin(), fields.end(), [&](const Field& field) { return field.role == role; });
  };
  for (const Role stand_in : {Role::unknown, Role::time}) {
    if (find(Role::depth) == fields.end() && find(stand_in) != fields.end())
      find(stand_in)->role = Role::depth;
  }
  std::vector<Field> axes;
  for (const Role role : {Role::depth, Role::time, Role::channel}) {
    if (find(role) != fields.end()) axes.push_back(*find(role));
  }
  std::map<std::vector<double>, size_t> places;
  for (size_t i = 0; i < names.size(); ++i) {
    std::vector<double> key;
    for (const Field& axis : axes) key.push_back(names[i].numbers[axis.index]);
    if (!places.emplace(key, i).second) refuse_several(folder, order.files[places[key]], order.files[i]);
  }
  double expected = 1;
  for (const Field& axis : axes) expected *= static_cast<double>(axis.values.size());
  if (expected != static_cast<double>(names.size())) {
    refuse(
        "The names in {} number {} slices over depth, channels and time, and it holds {}. Add the missing "
        "ones.",
        folder.string(), expected, names.size());
  }
  sort_by(axes, names, order);
  order.axes.clear();
  for (const Field& axis : axes) {
    order.axes.insert(order.axes.begin(), {axis.role == Role::depth ? StoredAxis::depth : StoredAxis::channel,
                                           std::ssize(axis.values),
                                           axis.role == Role::time ? ExtraAxis::time : ExtraAxis::channels});
  }
  if (axes[0].role == Role::depth) {
    check_numbering(folder, axes[0], order);
  } else {
    order.axes.push_back({StoredAxis::depth, 1});
  }
}

}  // namespace

SliceOrder order_slices(const fs::path& folder, std::vector<fs::path> files) {
  std::vector<Name> names(files.begin(), files.end());
  SliceOrder order{std::move(files), {{StoredAxis::depth, std::ssize(names)}}};
  read_signs(names);
  if (std::any_of(names.begin(), names.end(),
                  [&](const Name& name) { return name.texts != names[0].texts; })) {
    check_mixed_names(folder, names, order);
    return order;
  }
  const std::vector<Field> fields = varying_fields(names);
  const Field* counter = nullptr;  // A number that no two files share.
  for (const Field& field : fields) {
    order.depth_named |= field.role == Role::depth;
    if (field.values.size() == names.size() && (counter == nullptr || field.role == Role::depth))
      counter = &field;
  }
  // A running number beside "z" and "c" is no axis.
  const bool repeats = std::any_of(fields.begin(), fields.end(), [&](const Field& field) {
    return field.role != Role::unknown && field.values.size() < names.size();
  });
  const bool only_channels = fields.size() == 1 && fields[0].role == Role::channel &&
                             names[0].texts[fields[0].index].find("ch") != std::string::npos;
  if (counter != nullptr && !only_channels &&
      !(repeats && order.depth_named && counter->role != Role::depth)) {
    if (fields.size() == 1 || counter->role == Role::depth) {
      sort_by({*counter}, names, order);
      check_numbering(folder, *counter, order);
    }
    const auto cycles = [&](const Field& field) {
      return field.role == Role::channel && field.values.size() < names.size();
    };
    if (std::none_of(fields.begin(), fields.end(), cycles)) return order;
  } else if (repeats || only_channels) {
    arrange_grid(folder, fields, names, order);
    return order;
  }
  if (!fields.empty()) {
    order.doubts.push_back(
        {"several slice numbers",
         fmt::format(
             "The names in {}, such as {}, have several numbers that change. All files are stacked by name. "
             "If they hold several channels or times, number them as in z001_c0 or z001_t0.",
             folder.string(), order.files[0].filename().string())});
  }
  return order;
}

std::string SliceOrder::names_by_depth() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < files.size(); i += files.size() / axes.back().length)
    names.push_back(files[i].filename().string());
  return join(names, "/");
}

std::vector<std::string> slice_names(const VolumeInfo& info, const std::string& ending) {
  std::vector<std::string> names = split(NativeFields(kSlicesTag, info).get("names"), "/");
  if (std::ssize(names) != info.shape[0]) names.assign(info.shape[0], "");
  for (size_t depth = 0; depth < names.size(); ++depth) {
    const fs::path name = names[depth];
    if (name.empty()) {
      names[depth] = fmt::format("slice{:07}{}", depth, ending);
    } else if (!lowercase(name.extension().string()).starts_with(ending)) {
      names[depth] = name.stem().string() + ending;
    }
  }
  return names;
}

bool holds_only(const fs::path& folder, const std::vector<std::string>& names) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) return false;
  return std::count_if(names.begin(), names.end(), [&](const std::string& name) {
           return is_file(folder / name);
         }) == std::ssize(list_folder(folder));
}

}  // namespace shardseg::io
