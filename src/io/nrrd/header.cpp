#include "io/nrrd/header.h"

#include <cmath>

#include "core/text.h"
#include "io/checks.h"
#include "io/fields.h"

namespace shardseg::io::nrrd {
namespace {

constexpr int64_t kLongestHeader = 16 << 20;  // Segment lists and diffusion tables make long ones.
constexpr size_t kMostAxes = 16;

bool may_be_spatial(const std::string& kind) {
  const std::string name = lowercase(kind);
  return name.empty() || name == "domain" || name == "space" || name == "???" || name == "none";
}

ExtraAxis meaning_of(const Header& header, const std::string& kind) {
  const std::string name = lowercase(kind);
  if (name == "time") return ExtraAxis::time;
  if (name.ends_with("color")) return ExtraAxis::colours;
  return header.pairs.contains("Segment0_ID") || header.pairs.contains("Segment0_Name") ? ExtraAxis::layers
                                                                                        : ExtraAxis::unnamed;
}

}  // namespace

std::string Header::text(const std::string& name) const {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

std::vector<std::string> Header::words(const std::string& name, size_t count) const {
  const std::string line = text(name);
  std::vector<std::string> found;
  for (size_t at = 0; (at = line.find_first_not_of(kBlanks, at)) != line.npos && found.size() <= kMostAxes;) {
    const bool enclosed = line[at] == '(' || line[at] == '"';
    const std::string_view closers = !enclosed ? kBlanks : line[at] == '(' ? ")" : "\"";
    at += enclosed ? 1 : 0;
    const size_t end = std::min(line.find_first_of(closers, at), line.size());
    found.push_back(line.substr(at, end - at));
    at = end + 1;
  }
  found.resize(std::max(found.size(), count));
  return found;
}

int64_t Header::integer(const std::string& name, int64_t otherwise) const {
  if (!fields.contains(name)) return otherwise;
  const auto value = parse_integer(text(name));
  if (!value) refuse_damaged(path, fmt::format("its field '{}' is no whole number", name));
  return *value;
}

Header read_header(ByteSource& file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr int64_t kPortion = 1 << 16;
  Header header{file.path()};
  std::string text = file.text(0, kPortion);
  size_t at = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  if (text.compare(at, 6, "NRRD00") != 0) {
    refuse("{} is not an NRRD file. Check its ending, or copy it again.", file.path().string());
  }
  while (at < text.size() || std::ssize(text) < file.size()) {
    const size_t end = std::min(text.find('\n', at), text.size());
    if (end == text.size() && std::ssize(text) < file.size()) {
      if (std::ssize(text) >= kLongestHeader) refuse_damaged(file.path(), "its header does not end");
      text += file.text(std::ssize(text), std::ssize(text));
      continue;
    }
    const std::string_view line = trimmed(std::string_view(text).substr(at, end - at));
    at = std::min(end + 1, text.size());
    if (line.empty()) break;
    const size_t colon = line.find(':');
    if (line[0] == '#' || colon == line.npos) continue;
    if (line.substr(colon).starts_with(":=")) {
      header.pairs[std::string(line.substr(0, colon))] = trimmed(line.substr(colon + 2));
      continue;
    }
    std::string name = lowercase(line.substr(0, colon));
    std::erase(name, ' ');
    header.fields[name] = trimmed(line.substr(colon + 1));
  }
  header.length = static_cast<int64_t>(at);
  return header;
}

std::vector<StoredAxis> axes_of(const Header& header) {
  const auto sizes = header.words("sizes");
  if (sizes.empty() || sizes.size() > kMostAxes || header.integer("dimension", 0) != std::ssize(sizes)) {
    refuse_damaged(header.path, "its fields 'sizes' and 'dimension' are missing or disagree");
  }
  const auto directions = header.words("spacedirections", sizes.size());
  const auto kinds = header.words("kinds", sizes.size());
  const auto spacings = header.words("spacings", sizes.size());
  const auto spaced = [](const std::string& word) { return std::isfinite(parse_number(word)); };
  const bool spacings_tell = std::count_if(spacings.begin(), spacings.end(), spaced) >= 3;

  std::vector<StoredAxis> axes;
  int next = StoredAxis::width;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const bool spatial = !directions[i].empty()
                             ? lowercase(directions[i]) != "none"
                             : may_be_spatial(kinds[i]) && (!spacings_tell || spaced(spacings[i]));
    const auto role = spatial && next >= 0 ? static_cast<StoredAxis::Role>(next--) : StoredAxis::channel;
    axes.push_back({role, parse_integer(sizes[i]).value_or(0), meaning_of(header, kinds[i])});
  }
  return axes;
}

}  // namespace shardseg::io::nrrd
