#include "dist/transport/nccl/connection.h"

#include <cstring>

#include "core/fail.h"
#include "dist/job/activity.h"
#include "dist/job/peer_wait.h"
#include "dist/transport/nccl_memory.h"

namespace shardseg::dist::nccl {

Connection::Connection(kernels::cuda::Streams& streams, const Group& group) : streams_(streams) {
  ncclUniqueId id{};
  if (group.is_root()) {
    const LibraryWait wait("NCCL to start");
    check(api().ncclGetUniqueId(&id), "starting");
  }
  std::memcpy(id.internal, group.broadcast({id.internal, sizeof(id.internal)}).data(), sizeof(id.internal));
  group.barrier();  // The next call blocks, so first make sure that every rank will come.
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.maxCTAs = kNcclChannels;
  const LibraryWait wait("NCCL to start");
  check(api().ncclCommInitRankConfig(&comm_, group.size(), id, group.rank(), &config),
        "connecting the ranks");
}

Connection::~Connection() {
  // After a failure the job ends in a hard exit. Destroying would wait for peers, and even aborting can hang.
  if (std::uncaught_exceptions() > 0 || broken_ || !streams_.drain()) return;
  const LibraryWait wait("NCCL to shut down");
  api().ncclCommDestroy(comm_);
}

std::function<void()> Connection::watch() {
  return [this, wait = PeerWait("its GPU, and through NCCL for its peers")]() mutable {
    ncclResult_t state = ncclSuccess;
    check(api().ncclCommGetAsyncError(comm_, &state), "checking on a transfer");
    broken_ = broken_ || state != ncclSuccess;
    check(state, "transferring");
    wait.pause();
  };
}

}  // namespace shardseg::dist::nccl
