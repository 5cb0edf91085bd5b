#include "dist/transport/nccl/transport.h"

#include <cstdlib>
#include <string_view>

#include "dist/job/activity.h"
#include "dist/transport/mpi_communicator.h"
#include "dist/transport/nccl/connection.h"
#include "kernels/cuda/check.h"

namespace shardseg::dist {
namespace {

using nccl::api;
using nccl::check;

/// NCCL's kernels spin until their peers run. If two communicators' kernels start in different orders on two
/// GPUs, each may keep out the one that the other waits for. Since 2.26, NCCL can start them in the order of
/// the calls, and still let them overlap.
bool nccl_keeps_launch_order() {
  constexpr const char* kSwitch = "NCCL_LAUNCH_ORDER_IMPLICIT";
  setenv(kSwitch, "1", 0);
  return nccl::version() >= NCCL_VERSION(2, 26, 0) && std::string_view(std::getenv(kSwitch)) == "1";
}

class NcclCommunicator : public Communicator {
 public:
  /// If there is a `previous_call`, all related communicators take turns by it.
  NcclCommunicator(Device& gpu, Group group, std::optional<Event> previous_call)
      : gpu_(gpu),
        streams_(kernels::cuda::streams_of(gpu)),
        group_(std::move(group)),
        previous_call_(previous_call),
        connection_(std::make_shared<nccl::Connection>(streams_, group_)) {
    streams_.attach(connection_);
  }

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  const char* transport() const override { return "NCCL"; }
  bool capturable() const override { return true; }

  void all_reduce(float* values, size_t count, Stream stream) override {
    if (count == 0) return;
    in_turn(stream, [&](ncclComm_t comm, cudaStream_t native) {
      check(api().ncclAllReduce(values, values, count, ncclFloat32, ncclSum, comm, native), "summing");
    });
  }

  void reduce_scatter(float* values, size_t count, Stream stream) override {
    if (count == 0) return;
    in_turn(stream, [&](ncclComm_t comm, cudaStream_t native) {
      check(
          api().ncclReduceScatter(values, values + rank() * count, count, ncclFloat32, ncclSum, comm, native),
          "summing");
    });
  }

  void all_gather(const void* mine, void* all, size_t bytes, Stream stream) override {
    if (bytes == 0) return;
    in_turn(stream, [&](ncclComm_t comm, cudaStream_t native) {
      check(api().ncclAllGather(mine, all, bytes, ncclUint8, comm, native), "gathering");
    });
  }

  void broadcast(void* data, size_t bytes, int root, Stream stream) override {
    if (bytes == 0) return;
    in_turn(stream, [&](ncclComm_t comm, cudaStream_t native) {
      check(api().ncclBroadcast(data, data, bytes, ncclUint8, root, comm, native), "broadcasting");
    });
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives, Stream stream) override {
    if (sends.empty() && receives.empty()) return;
    in_turn(stream, [&](ncclComm_t comm, cudaStream_t native) {
      check(api().ncclGroupStart(), "starting an exchange");
      for (const Message& m : sends) {
        if (m.bytes > 0) check(api().ncclSend(m.data, m.bytes, ncclUint8, m.peer, comm, native), "sending");
      }
      for (const Message& m : receives) {
        if (m.bytes > 0) check(api().ncclRecv(m.data, m.bytes, ncclUint8, m.peer, comm, native), "receiving");
      }
      check(api().ncclGroupEnd(), "exchanging");
    });
  }

  std::unique_ptr<Communicator> split(int colour) override {
    Group part = group_.split(colour);
    if (part.size() == 1) return make_mpi_communicator(part, gpu_);
    return std::make_unique<NcclCommunicator>(gpu_, std::move(part), previous_call_);
  }

 private:
  template <class Call>
  void in_turn(Stream stream, Call call) {
    if (previous_call_) streams_.wait(stream, *previous_call_);
    const LibraryWait wait("NCCL to connect a transfer");  // Its first use of a route blocks.
    call(connection_->get(), streams_.native(stream));
    if (previous_call_) streams_.record(*previous_call_, stream);
  }

  Device& gpu_;
  kernels::cuda::Streams& streams_;
  Group group_;
  std::optional<Event> previous_call_;
  std::shared_ptr<nccl::Connection> connection_;
};

}  // namespace

std::vector<std::string> nccl_notes(const kernels::GpuInfo& gpu, const CudaConfig& config, int ranks) {
  int driver = 0;
  kernels::cuda::check(cudaDriverGetVersion(&driver), "reading the driver's version");
  const bool always = !nccl_keeps_launch_order() || driver < 12030;
  const bool in_graphs = config.graphs && (driver < 12090 || nccl::version() < NCCL_VERSION(2, 27, 0));
  std::vector<std::string> notes;
  if (always || in_graphs) {
    notes.push_back(
        std::string(always ? "Transfers" : "In graphs, transfers") +
        " are serial: they overlap compute, but a halo may wait for a gradient bucket. To overlap "
        "each other they need NCCL 2.27, a driver for CUDA 12.9, and NCCL_LAUNCH_ORDER_IMPLICIT left on.");
  }
  // A sum of two has no order to differ in.
  const char* in_switch = std::getenv("NCCL_NVLS_ENABLE");
  if (gpu.capability >= 90 && ranks > 2 && (in_switch == nullptr || std::string_view(in_switch) != "0")) {
    notes.emplace_back(
        "On a machine with NVSwitch, the switch may sum in any order. For runs that repeat bit for bit, set "
        "NCCL_NVLS_ENABLE=0.");
  }
  return notes;
}

std::unique_ptr<Communicator> make_nccl_communicator(Device& gpu, const Group& group) {
  if (group.size() == 1) return make_mpi_communicator(group, gpu);  // Alone, it only copies.
  std::optional<Event> previous_call;
  if (!nccl_keeps_launch_order()) previous_call = gpu.create_event();
  return std::make_unique<NcclCommunicator>(gpu, group, previous_call);
}

}  // namespace shardseg::dist
