#include "exec/check.h"

#include <fmt/core.h>

#include <map>

namespace shardseg::exec {
namespace {

using kernels::Access;
using kernels::Region;

/// Which bytes of a buffer hold a value.
class WrittenBytes {
 public:
  explicit WrittenBytes(const Buffer& buffer) : origin_(buffer.address), words_(buffer.bytes / kBits + 1) {}

  void mark(const Region& region, bool written) {
    all_words(region, [&](uint64_t& word, uint64_t mask) {
      word = written ? word | mask : word & ~mask;
      return true;
    });
  }
  bool cover(const Region& region) {
    return all_words(region, [](uint64_t word, uint64_t mask) { return (word & mask) == mask; });
  }

 private:
  static constexpr size_t kBits = 64;

  template <class Test>
  bool all_words(const Region& region, Test holds) {
    return region.all_runs([&](uintptr_t first, uintptr_t end) {
      for (size_t at = first - origin_; at < end - origin_;) {
        const size_t count = std::min(end - origin_ - at, kBits - at % kBits);
        if (!holds(words_[at / kBits], ~uint64_t{0} >> (kBits - count) << at % kBits)) return false;
        at += count;
      }
      return true;
    });
  }

  uintptr_t origin_;
  std::vector<uint64_t> words_;
};

/// Exact where `message` is packed, as all that other streams touch is.
bool meets(const Region& region, const Region& message) {
  const auto misses = [&](uintptr_t first, uintptr_t end) {
    return end <= message.first() || message.end() <= first;
  };
  return !misses(region.first(), region.end()) && !region.all_runs(misses);
}

class Checker {
 public:
  explicit Checker(const Recording& recording) : recording_(recording) {}

  std::optional<std::string> run() {
    for (size_t index = 0; index < recording_.commands.size(); ++index) {
      if (auto fault = follow(index)) return fmt::format("{} {}", describe(index), *fault);
    }
    if (travelling_.empty()) return std::nullopt;
    return fmt::format("{} is never waited for", describe(travelling_[0].index));
  }

 private:
  /// A command of another stream that the compute stream has not waited for.
  struct Travelling {
    size_t index;
    std::vector<Access> accesses;
  };

  std::string describe(size_t index) const {
    const Command& command = recording_.commands[index];
    return fmt::format("command {} ({} in {})", index, command.name(), command.scope);
  }

  std::optional<std::string> follow(size_t index) {
    const Command& command = recording_.commands[index];
    if (const auto* join = std::get_if<Join>(&command.work)) return finish(*join, index);
    std::vector<Access> accesses = command.accesses();
    for (const Access& access : accesses) {
      if (auto fault = misuse(access, index)) return fault;
      if (auto fault = race(access, command.stream)) return fault;
    }
    for (const Access& access : accesses) {
      const auto buffer = recording_.buffer_at(access.region.first());
      if (buffer && access.writes())
        written(*buffer).mark(access.region, access.use != kernels::Use::workspace);
    }
    if (command.stream != Stream::compute) travelling_.push_back({index, std::move(accesses)});
    while (!written_.empty() && written_.begin()->first.first <= index + 1) written_.erase(written_.begin());
    return std::nullopt;
  }

  std::optional<std::string> misuse(const Access& access, size_t index) {
    const auto found = recording_.buffer_at(access.region.first());
    if (!found) return std::nullopt;
    const Buffer& buffer = recording_.buffers[*found];
    if (access.region.first() < buffer.address || access.region.end() > buffer.address + buffer.bytes)
      return fmt::format("reaches outside the {} bytes of b{}", buffer.bytes, *found);
    if (buffer.released <= index) return fmt::format("uses b{} after its release", *found);
    if (buffer.constant && access.writes()) return fmt::format("writes to the constant b{}", *found);
    if (!buffer.constant && access.reads() && !written(*found).cover(access.region))
      return fmt::format("reads bytes of b{} that nothing has written", *found);
    return std::nullopt;
  }

  std::optional<std::string> race(const Access& access, Stream stream) const {
    for (const Travelling& other : travelling_) {
      if (recording_.commands[other.index].stream == stream) continue;
      for (const Access& theirs : other.accesses) {
        if ((access.writes() || theirs.writes()) && meets(access.region, theirs.region))
          return fmt::format("races with {}, which nothing has waited for", describe(other.index));
      }
    }
    return std::nullopt;
  }

  /// A stream runs in order, so the commands before the awaited one are done too.
  std::optional<std::string> finish(const Join& join, size_t index) {
    const auto command_of = [&](const Travelling& work) -> auto& { return recording_.commands[work.index]; };
    const auto awaited = std::find_if(travelling_.begin(), travelling_.end(), [&](const Travelling& work) {
      return command_of(work).fork == join.fork;
    });
    if (awaited == travelling_.end()) return std::nullopt;
    const Stream stream = command_of(*awaited).stream;
    const auto is_done = [&](const Travelling& work) {
      return command_of(work).stream == stream && command_of(work).fork <= join.fork;
    };
    for (const Travelling& work : travelling_) {
      if (!is_done(work)) continue;
      for (const Access& access : work.accesses) {
        const auto buffer = recording_.buffer_at(access.region.first());
        if (buffer && recording_.buffers[*buffer].released <= index)
          return fmt::format("comes after the release of b{}, which {} uses", *buffer, describe(work.index));
      }
    }
    std::erase_if(travelling_, is_done);
    return std::nullopt;
  }

  WrittenBytes& written(size_t index) {
    const Buffer& buffer = recording_.buffers[index];
    return written_.try_emplace({buffer.released, index}, buffer).first->second;
  }

  const Recording& recording_;
  std::map<std::pair<size_t, size_t>, WrittenBytes> written_;  // By release, and then by buffer.
  std::vector<Travelling> travelling_;
};

}  // namespace

std::optional<std::string> first_fault(const Recording& recording) { return Checker(recording).run(); }

}  // namespace shardseg::exec
