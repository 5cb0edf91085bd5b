#pragma once

#include <mpi.h>

#include <deque>
#include <string>
#include <vector>

namespace shardseg::simulated {

/// One NCCL kernel's messages, over MPI. Each names the call that sent it, which must be the very call that
/// receives it. A send finishes only when it has been received.
class Wire {
 public:
  explicit Wire(int tag) : tag_(tag) {}

  /// Peers are ranks of MPI_COMM_WORLD.
  void send(int peer, const std::string& call, const void* data, size_t bytes);
  void expect(int peer, const std::string& call, void* data, size_t bytes);

  /// Whether all is sent and received. Sets `mismatch`, and never finishes, if a peer made another call.
  bool poll(std::string& mismatch);

 private:
  struct Expected {
    int peer;
    std::string call;
    void* data;
    size_t bytes;
  };

  int tag_;
  std::deque<std::string> outgoing_;
  std::vector<MPI_Request> requests_;
  std::deque<Expected> expected_;
};

}  // namespace shardseg::simulated
