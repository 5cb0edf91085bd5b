#pragma once

#include <cstddef>
#include <map>

namespace shardseg::test {

/// Stands in for device memory. It starts as NaN, and touching it ends the process with SIGSEGV, except while
/// it is open. So does running off an allocation's end.
class GuardedMemory {
 public:
  std::byte* allocate(size_t bytes);
  void release(void* data);
  bool holds(const void* data, size_t bytes) const;
  size_t bytes_in_use() const;

  /// These nest.
  void open();
  void close();

 private:
  struct Block {
    size_t bytes;
    std::byte* pages;
    size_t page_bytes;  // Without the guard page.
  };

  void protect(int access);

  std::map<const std::byte*, Block> blocks_;
  int opened_ = 0;
};

}  // namespace shardseg::test
