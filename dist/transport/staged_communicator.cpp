#include "dist/transport/staged_communicator.h"

#include <utility>
#include <vector>

#include "dist/transport/mpi_communicator.h"
#include "kernels/cpu/cpu_device.h"

namespace shardseg::dist {
namespace {

/// The way through the host. Calls take turns, so related communicators share one.
class Stage {
 public:
  explicit Stage(Device& device) : device_(device), done_(device.create_event()) {}

  Device& device() { return device_; }
  Device& host() { return *host_; }

  /// Stops growing once each pattern has run.
  std::byte* buffer(size_t bytes) {
    if (bytes > capacity_) {
      buffer_.reset();
      buffer_ = device_.allocate_pinned(bytes);
      capacity_ = bytes;
    }
    return buffer_.get();
  }

  void wait_for(Stream stream) {
    device_.record(done_, stream);
    device_.synchronize(done_);
  }
  void fetch(void* to, const void* from, size_t bytes, Stream stream) {
    device_.copy(to, from, bytes, CopyKind::to_host, stream);
    wait_for(stream);
  }
  /// After the transfer that fills `from`.
  void deliver(void* to, const void* from, size_t bytes, Stream stream) {
    host_->synchronize();
    device_.copy(to, from, bytes, CopyKind::to_device, stream);
    wait_for(stream);
  }

 private:
  Device& device_;
  Event done_;
  std::unique_ptr<Device> host_ = kernels::make_cpu_device();
  Memory buffer_;
  size_t capacity_ = 0;
};

class StagedCommunicator : public Communicator {
 public:
  StagedCommunicator(std::shared_ptr<Stage> stage, std::unique_ptr<Communicator> mpi)
      : stage_(std::move(stage)), mpi_(std::move(mpi)) {}

  int rank() const override { return mpi_->rank(); }
  int size() const override { return mpi_->size(); }
  const char* transport() const override { return "staged MPI"; }
  bool capturable() const override { return false; }

  void all_reduce(float* values, size_t count, Stream stream) override {
    const size_t bytes = count * sizeof(float);
    std::byte* copy = stage_->buffer(bytes);
    stage_->fetch(copy, values, bytes, stream);
    mpi_->all_reduce(reinterpret_cast<float*>(copy), count, stream);
    stage_->deliver(values, copy, bytes, stream);
  }

  void all_gather(const void* mine, void* all, size_t bytes, Stream stream) override {
    std::byte* gathered = stage_->buffer((size() + 1) * bytes);
    std::byte* copy = gathered + size() * bytes;
    stage_->fetch(copy, mine, bytes, stream);
    mpi_->all_gather(copy, gathered, bytes, stream);
    stage_->deliver(all, gathered, size() * bytes, stream);
  }

  void broadcast(void* data, size_t bytes, int root, Stream stream) override {
    std::byte* copy = stage_->buffer(bytes);
    if (rank() == root) stage_->fetch(copy, data, bytes, stream);
    mpi_->broadcast(copy, bytes, root, stream);
    stage_->deliver(data, copy, bytes, stream);
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives, Stream stream) override {
    std::vector<Message> copies(sends.begin(), sends.end());
    copies.insert(copies.end(), receives.begin(), receives.end());
    size_t total = 0;
    for (const Message& copy : copies) total += copy.bytes;
    std::byte* next = stage_->buffer(total);
    for (Message& copy : copies) copy.data = std::exchange(next, next + copy.bytes);
    const std::span<const Message> out = std::span(copies).first(sends.size());
    const std::span<const Message> in = std::span(copies).subspan(sends.size());

    Device& device = stage_->device();
    for (size_t i = 0; i < out.size(); ++i) {
      device.copy(out[i].data, sends[i].data, out[i].bytes, CopyKind::to_host, stream);
    }
    stage_->wait_for(stream);
    mpi_->exchange(out, in, stream);
    stage_->host().synchronize();
    for (size_t i = 0; i < in.size(); ++i) {
      device.copy(receives[i].data, in[i].data, in[i].bytes, CopyKind::to_device, stream);
    }
    stage_->wait_for(stream);
  }

  std::unique_ptr<Communicator> split(int colour) override {
    return std::make_unique<StagedCommunicator>(stage_, mpi_->split(colour));
  }

 private:
  std::shared_ptr<Stage> stage_;
  std::unique_ptr<Communicator> mpi_;
};

}  // namespace

std::unique_ptr<Communicator> make_staged_communicator(Device& device, const Group& group) {
  if (group.size() == 1) return make_mpi_communicator(group, device);  // Alone, it only copies.
  const auto stage = std::make_shared<Stage>(device);
  return std::make_unique<StagedCommunicator>(stage, make_mpi_communicator(group, stage->host()));
}

}  // namespace shardseg::dist
