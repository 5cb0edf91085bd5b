#include "io/dicom/elements.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/checks.h"
#include "io/fields.h"

namespace shardseg::io::dicom {
namespace {

constexpr uint32_t kItem = 0xfffee000;
constexpr uint32_t kItemEnd = 0xfffee00d;
constexpr uint32_t kSequenceEnd = 0xfffee0dd;
constexpr int64_t kUndefinedLength = 0xffffffff;
constexpr int64_t kLongestValue = 1 << 16;
constexpr int kDeepestNesting = 32;

/// In functional groups: the sequences of position, orientation, pixel measures and value transformation.
constexpr std::array<uint32_t, 4> kMacros{0x00209113, 0x00209116, 0x00289110, 0x00289145};

bool is_kept(uint32_t tag) {
  constexpr std::array<uint32_t, 7> kGroups{0x0002, 0x0008, 0x0018, 0x0020, 0x0028, 0x0054, 0x3004};
  return std::count(kGroups.begin(), kGroups.end(), tag >> 16) > 0;
}

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }

class Walker {
 public:
  explicit Walker(const fs::path& path) : found_{path}, source_(open_file(path)) {}

  Elements run() {
    constexpr int64_t kPreamble = 128;
    if (source_->text(kPreamble, 4) == "DICM") at_ = kPreamble + 4;
    const std::string start = source_->text(at_, 2);
    if (at_ == 0 && start != std::string("\2\0", 2) && start != std::string("\10\0", 2))
      refuse("{} is not a DICOM file. Check its ending, or copy it again.", found_.path.string());
    guess_explicit();
    while (source_->text(at_, 2) == std::string("\2\0", 2)) read_value(next(), &found_.own, 0);

    const std::string syntax = found_.text(kTransferSyntax);
    found_.big_endian = syntax == "1.2.840.10008.1.2.2";
    if (syntax == "1.2.840.10008.1.2.1.99") {
      found_.deflated_from = std::exchange(at_, 0);
      source_ = found_.open();
      buffer_.clear();
    }
    end_ = source_->size();
    guess_explicit();  // Some files name the wrong syntax.
    while (at_ < end_ && found_.pixel_tag == 0) {
      const Element element = next();
      if (element.tag >= kFloatPixelData && element.tag <= kPixelData) {
        read_pixels(element);
      } else {
        read_value(element, &found_.own, 0);
      }
    }
    return std::move(found_);
  }

 private:
  struct Element {
    uint32_t tag = 0;
    int64_t length = 0;
    bool unknown = false;  // Of the type UN, inside which no types are given.
  };

  void guess_explicit() {
    const std::string type = source_->text(at_ + 4, 2);
    explicit_ = type.size() == 2 && is_capital(type[0]) && is_capital(type[1]);
  }

  std::string_view take(int64_t count) {
    if (at_ < buffer_at_ || at_ + count > buffer_at_ + std::ssize(buffer_)) {
      buffer_at_ = at_;
      buffer_ = source_->text(at_, std::max<int64_t>(count, 4096));
    }
    if (at_ + count > buffer_at_ + std::ssize(buffer_)) source_->ByteSource::expect(at_ + count);
    return std::string_view(buffer_).substr(std::exchange(at_, at_ + count) - buffer_at_, count);
  }

  void skip(int64_t count) {
    at_ += count;
    if (at_ > end_) source_->ByteSource::expect(at_);
  }

  uint32_t number(int count) {
    const std::string_view bytes = take(count);
    uint32_t value = 0;
    for (size_t i = 0; i < bytes.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(bytes[found_.big_endian ? i : bytes.size() - 1 - i]);
    return value;
  }

  Element next() {
    constexpr std::string_view kLongTypes = "OB OD OF OL OV OW SQ SV UC UN UR UT UV";
    Element element{number(2) << 16};
    element.tag |= number(2);
    if (explicit_ && element.tag >> 16 != kItem >> 16) {
      const std::string type(take(2));
      if (type.size() != 2 || !is_capital(type[0]) || !is_capital(type[1]))
        refuse_damaged(found_.path, fmt::format("the element {:08x} has no valid type", element.tag));
      element.unknown = type == "UN";
      element.length = number(2);
      if (kLongTypes.find(type) == kLongTypes.npos) return element;
    }
    element.length = number(4);
    return element;
  }

  /// `values` is null inside a sequence that is of no interest.
  void read_value(const Element& element, Values* values, int depth) {
    const bool groups = depth == 0 && (element.tag == kSharedGroups || element.tag == kPerFrameGroups ||
                                       element.tag == kDetectorInformation);
    const bool macro =
        depth == 1 && values != nullptr && std::count(kMacros.begin(), kMacros.end(), element.tag) > 0;
    if (groups || macro || element.length == kUndefinedLength) {
      read_items(element, groups ? &found_.shared : macro ? values : nullptr, depth + 1);
    } else if (values != nullptr && is_kept(element.tag) && element.length <= kLongestValue) {
      values->emplace(element.tag, take(element.length));
    } else {
      skip(element.length);
    }
  }

  void read_items(const Element& sequence, Values* values, int depth) {
    if (depth > kDeepestNesting) refuse_damaged(found_.path, "its sequences are nested too deeply");
    const bool was_explicit = std::exchange(explicit_, explicit_ && !sequence.unknown);
    for (const int64_t end = end_of(sequence); at_ < end;) {
      const Element item = next();
      if (item.tag == kSequenceEnd) break;
      if (item.tag != kItem)
        refuse_damaged(found_.path, fmt::format("the sequence {:08x} has no valid items", sequence.tag));
      if (depth == 1 && sequence.tag == kPerFrameGroups) {
        if (std::ssize(found_.per_frame) >= kLongestAxis)
          refuse_damaged(found_.path, "it describes too many frames");
        values = &found_.per_frame.emplace_back();
      }
      if (values == nullptr && item.length != kUndefinedLength) {
        skip(item.length);
        continue;
      }
      for (const int64_t item_end = end_of(item); at_ < item_end;) {
        const Element element = next();
        if (element.tag == kItemEnd) break;
        read_value(element, values, depth);
      }
    }
    explicit_ = was_explicit;
  }

  int64_t end_of(const Element& element) const {
    return element.length == kUndefinedLength ? INT64_MAX : at_ + element.length;
  }

  void read_pixels(const Element& element) {
    found_.pixel_tag = element.tag;
    found_.encapsulated = element.length == kUndefinedLength;
    for (Element part = found_.encapsulated ? next() : element; part.tag != kSequenceEnd; part = next()) {
      if (found_.encapsulated && (part.tag != kItem || std::ssize(found_.pixels) > 16 * kLongestAxis))
        refuse_damaged(found_.path, "its compressed pixels are no list of fragments");
      found_.pixels.push_back({at_, part.length});
      skip(part.length);
      if (!found_.encapsulated) break;
    }
  }

  Elements found_;
  std::unique_ptr<ByteSource> source_;
  int64_t at_ = 0;
  int64_t end_ = 0;
  bool explicit_ = true;
  std::string buffer_;
  int64_t buffer_at_ = 0;
};

}  // namespace

std::string Elements::text(Tag tag, size_t frame) const {
  for (const Values* values : {frame < per_frame.size() ? &per_frame[frame] : &shared, &shared, &own}) {
    const auto found = values->find(tag);
    if (found != values->end() && !found->second.empty()) return std::string(trimmed(found->second.c_str()));
  }
  return "";
}

std::vector<double> Elements::numbers(Tag tag, size_t frame) const {
  std::vector<double> values;
  for (std::string word : split(text(tag, frame), "\\")) {
    std::replace(word.begin(), word.end(), ',', '.');  // As some locales made scanners write it.
    values.push_back(parse_number(word));
    if (!std::isfinite(values.back()))
      refuse_damaged(path, fmt::format("the element {:08x} holds no number", static_cast<uint32_t>(tag)));
  }
  return values;
}

double Elements::number(Tag tag, double otherwise, size_t frame) const {
  const std::vector<double> values = numbers(tag, frame);
  return values.empty() ? otherwise : values[0];
}

int Elements::word(Tag tag, int otherwise) const {
  const auto found = own.find(tag);
  if (found == own.end() || found->second.size() < 2) return otherwise;
  const auto byte = [&](bool second) { return static_cast<uint8_t>(found->second[second ? 1 : 0]); };
  return byte(!big_endian) << 8 | byte(big_endian);
}

std::unique_ptr<ByteSource> Elements::open() const {
  return deflated_from > 0 ? decompress(open_file(path), Compression::deflate, deflated_from)
                           : open_file(path);
}

Elements read_elements(const fs::path& path) { return Walker(path).run(); }

}  // namespace shardseg::io::dicom
