#include <charconv>
#include <cmath>

#include "core/text.h"
#include "io/bytes/decoder.h"
#include "io/fields.h"
#include "io/nrrd/header.h"

namespace shardseg::io::nrrd {
namespace {

class TextDecoder final : public Decoder {
 public:
  TextDecoder(SampleType type, bool hex) : type_(type), hex_(hex) {}

  Status run(std::span<char>& input, std::span<char>& output) override {
    constexpr size_t kLongestWord = 400;
    const bool ended = input.empty();
    if (ended && !word_.empty() && !convert()) return Status::corrupt;
    while (true) {
      const size_t count = ready_.copy(output.data(), output.size());
      ready_.erase(0, count);
      output = output.subspan(count);
      if (input.empty() || output.empty()) return ended && ready_.empty() ? Status::end : Status::more;

      const char letter = input.front();
      input = input.subspan(1);
      const bool blank = letter == ',' || kBlanks.find(letter) != kBlanks.npos;
      if (!blank) word_ += letter;
      const bool complete = hex_ ? word_.size() == 2 : blank && !word_.empty();
      if (word_.size() > kLongestWord || (complete && !convert())) return Status::corrupt;
    }
  }

  std::unique_ptr<Decoder> clone() override { return std::make_unique<TextDecoder>(*this); }

 private:
  template <class Whole>
  static void keep_whole(std::string_view word, std::string& bytes) {
    Whole number = 0;
    const std::from_chars_result read = std::from_chars(word.begin(), word.end(), number);
    if (read.ec == std::errc() && read.ptr == word.end())
      bytes.assign(reinterpret_cast<char*>(&number), sizeof number);
  }

  bool convert() {
    std::string word;
    word.swap(word_);
    if (hex_) {
      uint8_t byte = 0;
      const char* end = std::from_chars(word.data(), word.data() + word.size(), byte, 16).ptr;
      ready_ += static_cast<char>(byte);
      return end == word.data() + 2;
    }
    const double value = parse_number(word);
    std::string bytes(sample_bytes(type_), '\0');
    encode_samples(type_, &value, 1, bytes.data());
    // A double would round these.
    if (type_ == SampleType::uint64) keep_whole<uint64_t>(word, bytes);
    if (type_ == SampleType::int64) keep_whole<int64_t>(word, bytes);
    ready_ += bytes;
    return !std::isnan(value) || lowercase(word).ends_with("nan");
  }

  SampleType type_;
  bool hex_;
  std::string word_;
  std::string ready_;
};

}  // namespace

std::unique_ptr<ByteSource> open_text(std::unique_ptr<ByteSource> file, int64_t start, SampleType type,
                                      bool hex) {
  return decode_stream(
      std::move(file), [=] { return std::make_unique<TextDecoder>(type, hex); }, start);
}

}  // namespace shardseg::io::nrrd
