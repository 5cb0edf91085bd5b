#include "dist/transport/mpi_communicator.h"

#include "core/fail.h"
#include "dist/job/mpi_handle.h"
#include "dist/job/peer_wait.h"

namespace shardseg::dist {
namespace {

/// MPI counts in ints, so longer messages go in parts.
constexpr size_t kLongestPart = size_t{1} << 30;

using Requests = std::vector<MPI_Request>;

class MpiWork : public HostWork {
 public:
  MpiWork(const char* name, std::function<void(Requests&)> post) : name_(name), post_(std::move(post)) {}

  void start() override {
    requests_.clear();
    post_(requests_);
    wait_ = PeerWait(name_);
  }

  bool poll() override {
    int done = 0;
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
    if (done != 0) return true;
    wait_.pause();
    return false;
  }

 private:
  const char* name_;
  std::function<void(Requests&)> post_;
  Requests requests_;
  PeerWait wait_;
};

/// Calls `post(data, count, request)` for each part.
template <class T, class Post>
void in_parts(T* data, size_t count, Requests& requests, Post post) {
  for (size_t at = 0; at < count; at += kLongestPart) {
    post(data + at, static_cast<int>(std::min(kLongestPart, count - at)), &requests.emplace_back());
  }
}

class MpiCommunicator : public Communicator {
 public:
  MpiCommunicator(Group group, Device& device) : group_(std::move(group)), device_(device) {}

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  const char* transport() const override { return "MPI"; }
  bool capturable() const override { return true; }

  void all_reduce(float* values, size_t count, Stream stream) override {
    if (size() == 1) return;
    enqueue("an all-reduce", stream, [=, comm = comm()](Requests& requests) {
      in_parts(values, count, requests, [&](float* part, int length, MPI_Request* request) {
        MPI_Iallreduce(MPI_IN_PLACE, part, length, MPI_FLOAT, MPI_SUM, comm, request);
      });
    });
  }

  /// A reduction towards each rank. Open MPI's own call sums everything on one rank first.
  void reduce_scatter(float* values, size_t count, Stream stream) override {
    if (size() == 1) return;
    enqueue("a reduce-scatter", stream,
            [=, comm = comm(), self = rank(), ranks = size()](Requests& requests) {
              for (int owner = 0; owner < ranks; ++owner) {
                in_parts(values + owner * count, count, requests,
                         [&](float* part, int length, MPI_Request* request) {
                           const bool mine = owner == self;
                           MPI_Ireduce(mine ? MPI_IN_PLACE : part, mine ? part : nullptr, length, MPI_FLOAT,
                                       MPI_SUM, owner, comm, request);
                         });
              }
            });
  }

  void all_gather(const void* mine, void* all, size_t bytes, Stream stream) override {
    if (size() == 1) return device_.copy(all, mine, bytes, CopyKind::on_device, stream);
    if (bytes > kLongestPart) fail("An all-gather of {} bytes is too large. Gather it in parts.", bytes);
    const bool in_place = mine == static_cast<std::byte*>(all) + rank() * bytes;
    enqueue("an all-gather", stream,
            [=, length = static_cast<int>(bytes), comm = comm()](Requests& requests) {
              MPI_Iallgather(in_place ? MPI_IN_PLACE : mine, length, MPI_BYTE, all, length, MPI_BYTE, comm,
                             &requests.emplace_back());
            });
  }

  void broadcast(void* data, size_t bytes, int root, Stream stream) override {
    if (size() == 1) return;
    enqueue("a broadcast", stream, [=, comm = comm()](Requests& requests) {
      in_parts(static_cast<std::byte*>(data), bytes, requests,
               [&](void* part, int length, MPI_Request* request) {
                 MPI_Ibcast(part, length, MPI_BYTE, root, comm, request);
               });
    });
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives, Stream stream) override {
    if (size() == 1) {
      for (size_t i = 0; i < sends.size(); ++i) {
        device_.copy(receives[i].data, sends[i].data, sends[i].bytes, CopyKind::on_device, stream);
      }
      return;
    }
    const auto post_all = [comm = comm()](const std::vector<Message>& messages, Requests& requests,
                                          auto call) {
      for (const Message& message : messages) {
        in_parts(static_cast<std::byte*>(message.data), message.bytes, requests,
                 [&](void* part, int length, MPI_Request* request) {
                   call(part, length, MPI_BYTE, message.peer, 0, comm, request);
                 });
      }
    };
    enqueue("a halo exchange", stream,
            [=, out = std::vector(sends.begin(), sends.end()),
             in = std::vector(receives.begin(), receives.end())](Requests& requests) {
              post_all(in, requests, MPI_Irecv);
              post_all(out, requests, MPI_Isend);
            });
  }

  std::unique_ptr<Communicator> split(int colour) override {
    return std::make_unique<MpiCommunicator>(group_.split(colour), device_);
  }

 private:
  MPI_Comm comm() const { return group_.handle()->comm; }

  void enqueue(const char* name, Stream stream, std::function<void(Requests&)> post) {
    device_.run_on_host(std::make_shared<MpiWork>(name, std::move(post)), stream);
  }

  Group group_;
  Device& device_;
};

}  // namespace

std::unique_ptr<Communicator> make_mpi_communicator(const Group& group, Device& device) {
  // A copy of the group keeps these transfers apart from the host's collectives.
  return std::make_unique<MpiCommunicator>(group.split(0), device);
}

}  // namespace shardseg::dist
