// Reads a compressed stream by offset. Going back resumes from the nearest saved state, of which there are
// few.
#include <cstring>
#include <deque>
#include <limits>
#include <utility>

#include "core/stop.h"
#include "io/bytes/decoder.h"
#include "io/checks.h"

namespace shardseg::io {
namespace {

constexpr int64_t kBufferBytes = 1 << 16;
constexpr size_t kMostMilestones = 64;  // Of 40 kB each.
constexpr size_t kMostBookmarks = 16;
constexpr size_t kMostBzip2Bookmarks = 4;  // Of 3.6 MB each.
constexpr int64_t kBestDeflateRatio = 1032;
constexpr int64_t kOrdinaryRatio = 16;

struct Cursor {
  std::unique_ptr<Decoder> decoder;  // Null at the end.
  int64_t in_file = 0;
  int64_t position = 0;

  Cursor copy() const { return {decoder ? decoder->clone() : nullptr, in_file, position}; }
};

class CompressedSource final : public ByteSource {
 public:
  CompressedSource(std::unique_ptr<ByteSource> file, DecoderFactory factory, Compression compression,
                   int64_t start)
      : ByteSource(file->path()),
        file_(std::move(file)),
        factory_(std::move(factory)),
        compression_(compression),
        start_(start) {
    cursor_ = {factory_(), start_, 0};
  }

  int64_t read_some(int64_t offset, int64_t count, char* bytes) override {
    seek(offset);
    const int64_t got = cursor_.position == offset ? produce({bytes, static_cast<size_t>(count)}) : 0;
    // The checksum comes after the last voxel.
    if (cursor_.position == promised_) produce({discard_.data(), discard_.size()});
    return got;
  }

  int64_t size() override {
    seek(std::numeric_limits<int64_t>::max());
    return cursor_.position;
  }

  void expect(int64_t promised) override {
    promised_ = promised;
    if (!trailer_confirms(promised)) ByteSource::expect(promised);
  }

  bool ends_at(int64_t length) override { return trailer_confirms(length) || size() == length; }

 private:
  /// False is no verdict: a sound file may consist of several streams, or have more content.
  bool trailer_confirms(int64_t promised) {
    const int64_t packed = file_->size() - start_;
    if (packed < 16 || compression_ == Compression::none || compression_ == Compression::deflate)
      return false;
    // Whoever opens a zlib stream has checked its packed size.
    if (compression_ == Compression::zlib) return promised / kOrdinaryRatio <= packed;
    const std::string tail = file_->text(file_->size() - 11, 11);
    if (compression_ == Compression::gzip) {
      const auto length = static_cast<uint32_t>(promised);
      return promised / kBestDeflateRatio <= packed && std::memcmp(&tail[7], &length, 4) == 0;
    }
    // bzip2 stores no length. It ends in a 48-bit mark, a 32-bit checksum and up to 7 bits of padding.
    uint64_t bits = 0;
    for (int i = 0; i < 7; ++i) bits = bits << 8 | static_cast<uint8_t>(tail[i]);
    for (int padding = 0; padding < 8; ++padding) {
      if ((bits >> padding & 0xffffffffffff) == 0x177245385090) return promised / kOrdinaryRatio <= packed;
    }
    return false;
  }

  void seek(int64_t offset) {
    const bool back = offset < cursor_.position;
    Cursor* best = nullptr;
    int64_t reached = back ? 0 : cursor_.position + kBufferBytes;
    for (auto* saved : {&milestones_, &bookmarks_}) {
      for (Cursor& cursor : *saved) {
        if (!cursor.decoder || cursor.position > offset || cursor.position <= reached) continue;
        best = &cursor;
        reached = cursor.position;
      }
    }
    if (best != nullptr || back) {
      Cursor next = best != nullptr ? best->copy() : Cursor{factory_(), start_, 0};
      if (!next.decoder) next.decoder = std::move(best->decoder);
      // Where one channel stops, its next slab starts.
      bookmark(std::exchange(cursor_, std::move(next)));
      input_ = {};
    }
    while (cursor_.position < offset && cursor_.decoder) {
      stop_if_requested();
      produce({discard_.data(), static_cast<size_t>(std::min(kBufferBytes, offset - cursor_.position))});
    }
    // The next box of the same slab starts soon after this one.
    if (back) bookmark(cursor_.copy());
  }

  void bookmark(Cursor cursor) {
    std::erase_if(bookmarks_, [](const Cursor& saved) { return !saved.decoder; });
    if (cursor.decoder) bookmarks_.push_back(std::move(cursor));
    const size_t most = compression_ == Compression::bzip2 ? kMostBzip2Bookmarks : kMostBookmarks;
    if (bookmarks_.size() > most) bookmarks_.pop_front();
  }

  void note_milestone() {
    if (cursor_.position < (milestones_.empty() ? 0 : milestones_.back().position) + milestone_gap_) return;
    milestones_.push_back(cursor_.copy());
    if (milestones_.size() < kMostMilestones) return;
    for (size_t i = 0; i < kMostMilestones / 2; ++i) milestones_[i] = std::move(milestones_[2 * i + 1]);
    milestones_.resize(kMostMilestones / 2);
    milestone_gap_ *= 2;
  }

  int64_t produce(std::span<char> output) {
    const int64_t first = cursor_.position;
    while (!output.empty() && cursor_.decoder) {
      if (input_.empty()) {
        const int64_t got = file_->read_some(cursor_.in_file, kBufferBytes, buffer_.data());
        input_ = {buffer_.data(), static_cast<size_t>(got)};
      }
      const size_t available = input_.size();
      const size_t room = output.size();
      const Decoder::Status status = cursor_.decoder->run(input_, output);
      cursor_.in_file += static_cast<int64_t>(available - input_.size());
      cursor_.position += static_cast<int64_t>(room - output.size());
      if (status == Decoder::Status::corrupt) refuse_damaged(path(), "its voxels cannot be decoded");
      if (status == Decoder::Status::end) {
        // Parallel compressors write one stream after another.
        const std::string next = file_->text(cursor_.in_file, 2);
        cursor_.decoder = next == "\x1f\x8b" || next == "BZ" ? factory_() : nullptr;
      } else if (available == 0 && room == output.size()) {
        refuse("{} is cut short: its compressed data stops midway. Copy or export it again.",
               path().string());
      }
      note_milestone();
    }
    return cursor_.position - first;
  }

  std::unique_ptr<ByteSource> file_;
  DecoderFactory factory_;
  Compression compression_;
  int64_t start_;
  int64_t promised_ = -1;
  Cursor cursor_;
  std::deque<Cursor> milestones_;  // Spread evenly over what has been read.
  std::deque<Cursor> bookmarks_;   // At the latest jumps.
  int64_t milestone_gap_ = 1 << 20;
  std::array<char, kBufferBytes> buffer_;
  std::array<char, kBufferBytes> discard_;
  std::span<char> input_;
};

}  // namespace

std::unique_ptr<ByteSource> decompress(std::unique_ptr<ByteSource> file, Compression compression,
                                       int64_t start) {
  return std::make_unique<CompressedSource>(
      std::move(file), [=] { return make_decoder(compression); }, compression, start);
}

std::unique_ptr<ByteSource> decode_stream(std::unique_ptr<ByteSource> file, DecoderFactory factory,
                                          int64_t start) {
  return std::make_unique<CompressedSource>(std::move(file), std::move(factory), Compression::none, start);
}

}  // namespace shardseg::io
