#include "train/step/batch_reader.h"

#include "runtime/threads.h"

namespace shardseg::training {
namespace {

/// Each stages over 200 patches of 128^3 a second from memory. The rest is for disks that make them wait.
constexpr int kMostThreads = 4;
/// Pinned memory cannot be swapped, and a machine has a rank for each GPU.
constexpr size_t kPinnedBytes = size_t{2} << 30;

/// Beside those being filled, one is ready and one is on its way up.
int buffers_for(int threads, size_t bytes) {
  return static_cast<int>(std::clamp<size_t>(kPinnedBytes / bytes, 2, threads + 2));
}

}  // namespace

ReadAhead ReadAhead::for_device(DeviceKind device, size_t bytes) {
  // A CPU's step takes a hundred times as long as staging, and its upload frees the buffer at once.
  if (device != DeviceKind::cuda) return {};
  const int threads = std::min(runtime::thread_count(), kMostThreads);
  const int buffers = buffers_for(threads, bytes);
  return {std::min(threads, buffers), buffers};
}

size_t ReadAhead::most_pinned_bytes(size_t bytes) { return buffers_for(kMostThreads, bytes) * bytes; }

BatchReader::BatchReader(Device& device, size_t bytes, const ReadAhead& ahead, BatchSource source)
    : source_(std::move(source)), slots_(ahead.buffers) {
  for (Slot& slot : slots_) slot.buffer = device.allocate_pinned(bytes);
  for (int i = 0; i < ahead.threads; ++i) threads_.emplace_back([this] { work(); });
}

BatchReader::~BatchReader() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  lock.unlock();
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void BatchReader::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || (oldest_ && next_ < *oldest_ + std::ssize(slots_)); });
    if (closing_) return;
    const int64_t pass = next_++;
    Slot& slot = slot_of(pass);
    ++busy_;
    lock.unlock();
    size_t used = 0;
    std::exception_ptr failure;
    try {
      used = source_(pass, slot.buffer.get());
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    slot.used = used;
    slot.failure = failure;
    --busy_;
    changed_.notify_all();
  }
}

std::span<const std::byte> BatchReader::take(int64_t pass) {
  std::unique_lock lock(mutex_);
  if (oldest_ != pass) {
    oldest_.reset();
    changed_.wait(lock, [&] { return busy_ == 0; });
    for (Slot& slot : slots_) slot.used.reset();
    oldest_ = next_ = pass;
    changed_.notify_all();
  }
  const Slot& slot = slot_of(pass);
  changed_.wait(lock, [&] { return slot.used.has_value(); });
  if (slot.failure) std::rethrow_exception(slot.failure);
  return {slot.buffer.get(), *slot.used};
}

void BatchReader::release() {
  const std::lock_guard lock(mutex_);
  slot_of((*oldest_)++).used.reset();
  changed_.notify_all();
}

}  // namespace shardseg::training
