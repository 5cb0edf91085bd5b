#include "tests/gpu/simulated/threads.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace shardseg::simulated {
namespace {

constexpr int kWarp = 32;
constexpr size_t kStackBytes = 64 << 10;

enum class State : uint8_t { ready, at_shuffle, at_barrier, done };
using Place = std::array<void*, 5>;

struct Fibre {
  Place place{};
  std::unique_ptr<std::byte[]> stack;
  bool started = false;
  State state = State::done;
  int barriers = 0;
  int distance = 0;
  uint64_t given = 0;
  uint64_t taken = 0;
};

std::array<Fibre, 1024> fibres;
Fibre* current = nullptr;
Place scheduler{};
const std::function<void()>* kernel = nullptr;

[[noreturn, gnu::noinline]] void jump(Place& to) { __builtin_longjmp(to.data(), 1); }

/// swapcontext would make a system call each time.
[[gnu::noinline]] void switch_place(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) jump(to);
}

void pause_at(State state) {
  current->state = state;
  switch_place(current->place, scheduler);
}

[[noreturn]] void run_threads() {
  for (;; pause_at(State::done)) (*kernel)();
}

[[gnu::noinline]] void start(Fibre& fibre) {
  if (!fibre.stack) fibre.stack.reset(new std::byte[kStackBytes]);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fibre.stack.get(), 0, kStackBytes};
  makecontext(&context, run_threads, 0);
  if (__builtin_setjmp(scheduler.data()) == 0) setcontext(&context);
}

void resume(Fibre& fibre) {
  current = &fibre;
  threadIdx = {static_cast<unsigned>(&fibre - fibres.data()), 0, 0};
  if (!std::exchange(fibre.started, true)) return start(fibre);
  switch_place(scheduler, fibre.place);
}

size_t count(std::span<Fibre> threads, State state) {
  return std::count_if(threads.begin(), threads.end(), [&](const Fibre& one) { return one.state == state; });
}

/// Up to the next barrier or the end. False if the lanes disagree about a shuffle.
bool run_warp(std::span<Fibre> lanes) {
  for (;;) {
    for (Fibre& lane : lanes) resume(lane);
    const size_t shuffling = count(lanes, State::at_shuffle);
    if (shuffling != kWarp) return shuffling == 0;
    for (int lane = 0; lane < kWarp; ++lane)
      lanes[lane].taken = lanes[(lane ^ lanes[lane].distance) % kWarp].given;
  }
}

const char* run_block(std::span<Fibre> threads, bool backwards) {
  for (Fibre& thread : threads) thread.barriers = 0;
  const size_t warps = threads.size() / kWarp;
  for (;;) {
    for (size_t i = 0; i < warps; ++i) {
      const size_t warp = backwards ? warps - 1 - i : i;
      if (!run_warp(threads.subspan(warp * kWarp, kWarp))) return "not all lanes of a warp reached a shuffle";
    }
    if (count(threads, State::done) == threads.size()) return nullptr;
    if (count(threads, State::done) > 0) return "not all threads of a block reached a barrier";
  }
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& body) {
  static bool backwards = false;
  if (threads % kWarp != 0) return fault("a block has a partial warp");
  kernel = &body;
  for (unsigned block = blocks; block-- > 0;) {
    blockIdx = {block, 0, 0};
    backwards = !backwards;
    if (const char* problem = run_block({fibres.data(), threads}, backwards)) {
      for (Fibre& fibre : fibres) fibre.started = false;
      return fault(problem);
    }
  }
}

uint64_t shuffle_xor(unsigned mask, uint64_t value, int distance) {
  if (mask != 0xffffffff) fault("only shuffles of whole warps are modelled");
  current->given = value;
  current->distance = distance;
  pause_at(State::at_shuffle);
  return current->taken;
}

void block_barrier() {
  if (++current->barriers != settings().skipped_barrier) pause_at(State::at_barrier);
}

bool holds_host_address(const void* argument, size_t bytes) {
  for (size_t at = 0; at + sizeof(uintptr_t) <= bytes; at += sizeof(uintptr_t)) {
    uintptr_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(argument) + at, sizeof(word));
    const auto* address = reinterpret_cast<const void*>(word);
    if (word >> 32 == 0 || simulator().memory().holds(address, 0) || is_pinned(address, 0)) continue;
    unsigned char resident = 0;
    if (mincore(reinterpret_cast<void*>(word - word % getpagesize()), 1, &resident) == 0) return true;
  }
  return false;
}

}  // namespace shardseg::simulated
