#include "tests/support/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/fail.h"
#include "shardseg/box.h"

namespace shardseg::test {

std::byte* GuardedMemory::allocate(size_t bytes) {
  const int64_t aligned = round_up(std::max<size_t>(bytes, 1), 256);
  const size_t page_bytes = round_up(aligned, getpagesize());
  void* pages = mmap(nullptr, page_bytes + getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail("Cannot map {} bytes of simulated device memory.", bytes);
  mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
  std::memset(pages, 0xff, page_bytes);
  if (opened_ == 0) mprotect(pages, page_bytes, PROT_NONE);
  std::byte* data = static_cast<std::byte*>(pages) + page_bytes - aligned;
  blocks_[data] = {bytes, static_cast<std::byte*>(pages), page_bytes};
  return data;
}

void GuardedMemory::release(void* data) {
  const Block block = blocks_.at(static_cast<std::byte*>(data));
  munmap(block.pages, block.page_bytes + getpagesize());
  blocks_.erase(static_cast<std::byte*>(data));
}

bool GuardedMemory::holds(const void* data, size_t bytes) const {
  const auto* first = static_cast<const std::byte*>(data);
  auto block = blocks_.upper_bound(first);
  if (block == blocks_.begin()) return false;
  --block;
  return first + bytes <= block->first + block->second.bytes;
}

size_t GuardedMemory::bytes_in_use() const {
  size_t total = 0;
  for (const auto& entry : blocks_) total += entry.second.bytes;
  return total;
}

void GuardedMemory::protect(int access) {
  for (const auto& entry : blocks_) mprotect(entry.second.pages, entry.second.page_bytes, access);
}

void GuardedMemory::open() {
  if (opened_++ == 0) protect(PROT_READ | PROT_WRITE);
}
void GuardedMemory::close() {
  if (--opened_ == 0) protect(PROT_NONE);
}

}  // namespace shardseg::test
