#include "report/tensorboard.h"

#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <cmath>

#include "core/crc32c.h"
#include "core/files.h"
#include "report/run_files.h"

// An event file is a row of TFRecords, each holding one Event message. The few fields that scalars need are
// shorter to write out than Protocol Buffers is to depend on.

namespace shardseg::report {
namespace {

enum class Wire : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };
enum EventField : uint8_t { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1;
constexpr int kSimpleValue = 2;
constexpr int kSessionStatus = 1;
constexpr int kSessionStart = 1;

template <class Word>
std::string little_endian(Word word) {
  std::string bytes;
  for (size_t i = 0; i < sizeof(Word); ++i) bytes += static_cast<char>(word >> (8 * i));
  return bytes;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string key(int field, Wire wire) { return varint(field << 3 | static_cast<int>(wire)); }
std::string nested(int field, const std::string& bytes) {
  return key(field, Wire::bytes) + varint(bytes.size()) + bytes;
}

/// CRC-32C, masked as TFRecords ask.
std::string checksum(const std::string& bytes) {
  return little_endian<uint32_t>(std::rotr(crc32c(bytes.data(), bytes.size()), 15) + 0xa282ead8U);
}

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string event_record(int64_t step, const std::string& content) {
  const std::string event = key(kWallTime, Wire::fixed64) +
                            little_endian(std::bit_cast<uint64_t>(wall_time())) + key(kStep, Wire::varint) +
                            varint(step) + content;
  const std::string length = little_endian<uint64_t>(event.size());
  return length + checksum(length) + event + checksum(event);
}

std::string scalar(const std::string& tag, double value) {
  if (!std::isfinite(value)) return "";
  return nested(kSummaryValue, nested(kValueTag, tag) + key(kSimpleValue, Wire::fixed32) +
                                   little_endian(std::bit_cast<uint32_t>(static_cast<float>(value))));
}

}  // namespace

TensorBoardWriter::TensorBoardWriter(const fs::path& run, int64_t done_steps)
    // TensorBoard reads a folder's files in the order of their names.
    : file_(run / "tensorboard" / fmt::format("events.out.tfevents.{:.6f}.{}", wall_time(), getpid())) {
  make_folder(file_.parent_path());
  append_file(file_, event_record(0, nested(kFileVersion, "brain.Event:2")) +
                         event_record(done_steps + 1, nested(kSessionLog, key(kSessionStatus, Wire::varint) +
                                                                              varint(kSessionStart))));
}

void TensorBoardWriter::add(const std::vector<std::string>& lines) {
  std::string records;
  for (const std::string& line : lines) {
    const auto parsed = parse_metrics_line(line);
    if (!parsed) continue;
    std::string summary;
    for (const auto& [name, value] : parsed->numbers) {
      summary += scalar(name.starts_with("val_") ? "validation/" + name.substr(4) : "train/" + name, value);
    }
    for (const auto& [name, value] : parsed->class_dice) summary += scalar("validation_dice/" + name, value);
    records += event_record(parsed->step, nested(kSummary, summary));
  }
  append_file(file_, records);
}

}  // namespace shardseg::report
