#include "tests/gpu/simulated/wire.h"

namespace shardseg::simulated {

void Wire::send(int peer, const std::string& call, const void* data, size_t bytes) {
  const std::string& message =
      outgoing_.emplace_back(call + '\0' + std::string(static_cast<const char*>(data), bytes));
  MPI_Issend(message.data(), static_cast<int>(message.size()), MPI_BYTE, peer, tag_, MPI_COMM_WORLD,
             &requests_.emplace_back());
}

void Wire::expect(int peer, const std::string& call, void* data, size_t bytes) {
  expected_.push_back({peer, call, data, bytes});
}

bool Wire::poll(std::string& mismatch) {
  for (; !expected_.empty() && mismatch.empty(); expected_.pop_front()) {
    const Expected& next = expected_.front();
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(next.peer, tag_, MPI_COMM_WORLD, &arrived, &status);
    if (arrived == 0) return false;
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    std::string message(length, '\0');
    MPI_Recv(message.data(), length, MPI_BYTE, next.peer, tag_, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const std::string call = message.substr(0, message.find('\0'));
    if (call != next.call) mismatch = "'" + next.call + "' met a peer's '" + call + "'";
    if (call == next.call) message.copy(static_cast<char*>(next.data), next.bytes, call.size() + 1);
  }
  int sent = 0;
  MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &sent, MPI_STATUSES_IGNORE);
  return sent != 0 && mismatch.empty();
}

}  // namespace shardseg::simulated
