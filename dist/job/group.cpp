#include "shardseg/group.h"

#include <climits>
#include <exception>
#include <numeric>

#include "core/fail.h"
#include "dist/job/mpi_handle.h"

namespace shardseg {
namespace {

/// `start` begins a non-blocking call. A blocking one would not notice that a peer has failed.
template <class Start>
void complete(const char* operation, Start start) {
  MPI_Request request = MPI_REQUEST_NULL;
  start(&request);
  dist::await_request(request, operation);
}

int checked_count(size_t bytes) {
  if (bytes > INT_MAX) fail("A message of {} bytes is too large for MPI. Send it in parts.", bytes);
  return static_cast<int>(bytes);
}

}  // namespace

Group::Handle::~Handle() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  // Freeing is collective, and an exception unwinds one rank only.
  if (finalized == 0 && std::uncaught_exceptions() == 0) MPI_Comm_free(&comm);
}

Group::Group(std::shared_ptr<const Handle> handle) : handle_(std::move(handle)) {
  MPI_Comm_rank(handle_->comm, &rank_);
  MPI_Comm_size(handle_->comm, &size_);
}

void Group::barrier() const {
  if (size_ > 1) complete("a barrier", [&](MPI_Request* request) { MPI_Ibarrier(handle_->comm, request); });
}

std::vector<std::string> Group::all_gather(const std::string& mine) const {
  if (size_ == 1) return {mine};
  const int count = checked_count(mine.size());
  std::vector<int> counts(size_);
  complete("an all-gather", [&](MPI_Request* request) {
    MPI_Iallgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, handle_->comm, request);
  });
  std::string all(checked_count(std::accumulate(counts.begin(), counts.end(), size_t{0})), '\0');
  std::vector<int> starts(size_);
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  complete("an all-gather", [&](MPI_Request* request) {
    MPI_Iallgatherv(mine.data(), count, MPI_BYTE, all.data(), counts.data(), starts.data(), MPI_BYTE,
                    handle_->comm, request);
  });
  std::vector<std::string> parts(size_);
  for (int peer = 0; peer < size_; ++peer) parts[peer] = all.substr(starts[peer], counts[peer]);
  return parts;
}

std::string Group::broadcast(std::string bytes, int root) const {
  if (size_ == 1) return bytes;
  int count = checked_count(bytes.size());
  complete("a broadcast",
           [&](MPI_Request* request) { MPI_Ibcast(&count, 1, MPI_INT, root, handle_->comm, request); });
  bytes.resize(count);
  complete("a broadcast", [&](MPI_Request* request) {
    MPI_Ibcast(bytes.data(), count, MPI_BYTE, root, handle_->comm, request);
  });
  return bytes;
}

Group Group::split(int colour) const {
  if (size_ == 1) return {};
  barrier();  // The split itself blocks, so first make sure that every rank will come.
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(handle_->comm, colour, rank_, &comm);
  return Group(std::make_shared<Handle>(comm));
}

Group Group::node() const {
  if (size_ == 1) return {};
  barrier();
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split_type(handle_->comm, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &comm);
  return Group(std::make_shared<Handle>(comm));
}

}  // namespace shardseg
