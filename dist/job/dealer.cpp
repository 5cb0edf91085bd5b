#include "dist/job/dealer.h"

#include <unistd.h>

#include "dist/job/agree.h"
#include "dist/job/mpi_handle.h"
#include "dist/job/peer_wait.h"

namespace shardseg::dist {
namespace {

/// Any other message is progress.
constexpr int64_t kAsks = -1;
constexpr int64_t kGivesUp = -2;
/// Seldom enough that the watchdog takes the polling for no work.
constexpr useconds_t kPollMicroseconds = 5000;

}  // namespace

Dealer::Dealer(const Group& group, int64_t tasks, int worker, int workers)
    : tasks_(tasks), workers_(workers) {
  if (workers == 1) return;
  int level = 0;
  MPI_Query_thread(&level);
  if (on_any_rank(group, level != MPI_THREAD_MULTIPLE)) {
    next_ = worker;
    stride_ = workers;
    return;
  }
  group_ = group.split(0);
  asks_ = !group.is_root();
  if (asks_) return;
  others_at_work_ = workers - 1;
  server_ = std::thread([this] { serve(); });
}

Dealer::~Dealer() {
  closing_ = true;
  if (server_.joinable()) server_.join();
}

int64_t Dealer::take() { return next_.fetch_add(stride_); }

void Dealer::serve() {
  MPI_Comm comm = group_.handle()->comm;
  while (!closing_ && others_at_work_ > 0) {
    int found = 0;
    MPI_Status status{};
    MPI_Iprobe(MPI_ANY_SOURCE, 0, comm, &found, &status);
    if (found == 0) {
      usleep(kPollMicroseconds);
      continue;
    }
    int64_t message = 0;
    MPI_Recv(&message, 1, MPI_INT64_T, status.MPI_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    if (message == kAsks) {
      const int64_t task = take();
      MPI_Send(&task, 1, MPI_INT64_T, status.MPI_SOURCE, 1, comm);
      if (task >= tasks_) --others_at_work_;
    } else if (message == kGivesUp) {
      next_ = tasks_;
      --others_at_work_;
    } else {
      progress_ += message;
    }
  }
}

void Dealer::tell(int64_t message) const {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(&message, 1, MPI_INT64_T, 0, 0, group_.handle()->comm, &request);
  await_request(request, "its next block");
}

std::optional<int64_t> Dealer::next() {
  int64_t task = asks_ ? 0 : take();
  if (asks_) {
    MPI_Request answer = MPI_REQUEST_NULL;
    MPI_Irecv(&task, 1, MPI_INT64_T, 0, 1, group_.handle()->comm, &answer);
    tell(kAsks);
    await_request(answer, "its next block");
  }
  return task < tasks_ ? std::optional(task) : std::nullopt;
}

void Dealer::give_up() {
  next_ = tasks_;
  if (asks_) tell(kGivesUp);
}

void Dealer::report(int64_t progress) {
  // Without the thread, the root takes the others to keep its pace.
  progress_ += progress * (stride_ > 1 ? workers_ : 1);
  if (asks_) tell(progress);
}

void Dealer::await_others(const std::function<void()>& meanwhile) const {
  for (PeerWait wait("the others' blocks"); others_at_work_ > 0; wait.pause()) meanwhile();
}

}  // namespace shardseg::dist
