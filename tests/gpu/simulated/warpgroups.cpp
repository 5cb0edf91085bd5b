// Shared memory, asynchronous copies and warpgroup products. A copy spoils its target at once and lands only
// when it is awaited, and a product reads its factors only then, so a missing wait or barrier gives NaN.

// clang-format off
#include "tests/gpu/simulated/threads.h"
#include "kernels/cuda/hopper/instructions.cuh"
// clang-format on

#include <array>
#include <bit>
#include <deque>
#include <map>
#include <vector>

namespace shardseg::simulated {
namespace {

constexpr size_t kUnaskedSharedBytes = 48 << 10;
constexpr size_t kMostSharedBytes = 227 << 10;

/// One thread's work in flight.
class Batches {
 public:
  void add(std::function<void()> work) { open_.push_back(std::move(work)); }
  void close() { closed_.push_back(std::exchange(open_, {})); }
  void finish(size_t pending) {
    for (; closed_.size() > pending; closed_.pop_front()) {
      for (const std::function<void()>& work : closed_.front()) work();
    }
  }

 private:
  std::vector<std::function<void()>> open_;
  std::deque<std::vector<std::function<void()>>> closed_;
};

std::map<const void*, size_t> asked_shared_bytes;
std::vector<uint16_t> shared;
std::map<unsigned, Batches> copies;
std::map<unsigned, Batches> products;

uint16_t* shared_at(size_t address, size_t bytes) {
  static std::array<uint16_t, 8> nowhere;
  if (address % bytes == 0 && address + bytes <= 2 * shared.size()) return &shared[address / 2];
  fault("an address of shared memory is misaligned or past its end");
  return nowhere.data();
}

/// The 16 values that a row or a column of a factor sums over.
std::array<float, 16> line_of(uint64_t factor, size_t line, kernels::hopper::Summed summed, bool bf16) {
  const auto field = [&](int bit) { return (factor >> bit & 0x3fff) * 16; };
  if ((factor & ~uint64_t{0x3fff3fff3fff}) != 0) fault("a factor has bits outside its fields");
  std::array<float, 16> values{};
  for (size_t k = 0; k < values.size(); ++k) {
    const size_t core = field(0) + k / 8 * field(16) + line / 8 * field(32);
    const size_t inside =
        summed == kernels::hopper::Summed::within_words ? line % 8 * 8 + k % 8 : k % 8 * 8 + line % 8;
    const uint16_t bits = *shared_at(core + 2 * inside, 2);
    values[k] = bf16 ? std::bit_cast<float>(uint32_t{bits} << 16) : __half2float(__ushort_as_half(bits));
  }
  return values;
}

}  // namespace

bool may_have_shared_memory(const void* kernel, size_t bytes) {
  return bytes <= (asked_shared_bytes.contains(kernel) ? asked_shared_bytes.at(kernel) : kUnaskedSharedBytes);
}

void renew_shared_memory(size_t bytes) {
  shared.assign(bytes / 2, 0xffff);
  copies.clear();
  products.clear();
}

}  // namespace shardseg::simulated

cudaError_t cudaFuncSetAttribute(const void* func, cudaFuncAttribute /*attr*/, int value) {
  using namespace shardseg::simulated;
  asked_shared_bytes[func] = value;
  return asked_shared_bytes[func] <= kMostSharedBytes ? cudaSuccess
                                                      : breach("no SM has so much shared memory");
}

namespace shardseg::kernels::hopper {

using simulated::shared_at;

uint32_t shared_memory() { return 0; }
int group_index() { return static_cast<int>(threadIdx.x) / kGroupThreads; }
void group_barrier(int /*group*/) { simulated::warpgroup_barrier(); }
void store_shared(uint32_t to, uint16_t value) { *shared_at(to, 2) = value; }

void start_copy(uint32_t to, const void* from, bool exists) {
  if (reinterpret_cast<uintptr_t>(from) % 16 != 0 || !simulated::simulator().memory().holds(from, 16))
    return simulated::fault("a copy's source is misaligned or outside the GPU's memory");
  std::memset(shared_at(to, 16), 0xff, 16);
  simulated::copies[threadIdx.x].add([=] {
    const std::array<uint16_t, 8> zeros{};
    std::memcpy(shared_at(to, 16), exists ? from : zeros.data(), 16);
  });
}

void start_product(std::span<float> sums, uint64_t rows, uint64_t columns, Summed summed, bool bf16) {
  const size_t thread = threadIdx.x % kGroupThreads;
  simulated::products[threadIdx.x].add([=] {
    const size_t row = thread / 32 * 16 + thread % 32 / 4;
    const std::array mine{simulated::line_of(rows, row, summed, bf16),
                          simulated::line_of(rows, row + 8, summed, bf16)};
    for (size_t i = 0; i < sums.size() / 2; ++i) {
      const auto column = simulated::line_of(columns, i / 2 * 8 + thread % 4 * 2 + i % 2, summed, bf16);
      for (size_t k = 0; k < column.size(); ++k) {
        sums[i / 2 * 4 + i % 2] += mine[0][k] * column[k];
        sums[i / 2 * 4 + i % 2 + 2] += mine[1][k] * column[k];
      }
    }
  });
}

void end_copy_batch() { simulated::copies[threadIdx.x].close(); }
void await_copies(size_t pending) { simulated::copies[threadIdx.x].finish(pending); }
void end_product_batch() { simulated::products[threadIdx.x].close(); }
void await_products(size_t pending) { simulated::products[threadIdx.x].finish(pending); }

}  // namespace shardseg::kernels::hopper
