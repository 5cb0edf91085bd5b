#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace shardseg {

/// Calls `work` with each index below `count`, on this thread and on others that it starts, for work that
/// mostly waits. The first exception ends it early, and is thrown here.
template <class Work>
void in_parallel(size_t count, size_t threads, Work work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < std::min(threads, count); ++i)
    others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace shardseg
