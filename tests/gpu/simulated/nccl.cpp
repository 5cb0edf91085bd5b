// NCCL over MPI, holding its callers to the rules that the real one punishes with a hang or with wrong
// numbers:
//  - matching calls have the same kind, count, type and root, and are all captured or all not;
//  - sends and receives progress together only within a group;
//  - kernels start in the order of their calls, across communicators too, unless NCCL sees to that itself;
//  - a pattern has run before it is captured, and a communicator outlives its graphs;
//  - buffers are device memory, and no two ranks share a GPU.
// Like the real one, it connects a route at its first use, and takes device memory for each channel of it.

#include <fmt/core.h>

#include <cstring>
#include <set>
#include <utility>

#include "dist/transport/nccl/api.h"
#include "shardseg/group.h"
#include "tests/gpu/simulated/machine.h"
#include "tests/gpu/simulated/wire.h"

struct ncclComm {
  int rank;
  int tag;
  int64_t channels;
  std::vector<int> peers;  // As ranks of MPI_COMM_WORLD.
  int last_kernel = shardseg::simulated::simulator().create_event();
  std::set<std::string> connected;
  int64_t reserved = 0;
  std::shared_ptr<int> graphs = std::make_shared<int>();  // Each captured kernel holds a copy.
  std::string error;
};

namespace shardseg::simulated {
namespace {

/// Posts a call's messages under its name, and returns what is left to do when they are through.
using Finish = std::function<void()>;
using Post = std::function<Finish(Wire&, const std::string& name)>;

/// The calls of one group.
struct Kernel {
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<std::pair<std::string, Post>> calls;
};

std::string last_error;
int group_depth = 0;
Kernel group;

/// How a call's bytes travel, and the buffers that this needs in each channel.
struct Route {
  std::string name;
  int64_t bytes;
};
constexpr int64_t kSending = 4 << 20;
constexpr int64_t kReceiving = 10 << 20;

Route ring() { return {"the ring", kSending + kReceiving}; }
Route tree(ncclComm_t comm) {
  return {"the tree", std::min<int64_t>(std::ssize(comm->peers) - 1, 3) * (kSending + kReceiving)};
}

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void spin_if_stuck_in(const char* place) {
  for (volatile const bool stuck = settings().stuck_in == place && world_rank() == 1; stuck;) {
  }
}

ncclResult_t misuse(const std::string& what) {
  last_error = what;
  return ncclInvalidUsage;
}

bool orders_launches() {
  const char* implicit = std::getenv("NCCL_LAUNCH_ORDER_IMPLICIT");
  return settings().nccl >= 22600 && implicit != nullptr && std::string(implicit) == "1";
}

/// `runs` counts how often a kernel has finished. In a graph, the one before it must be a run ahead.
test::StreamSimulator::Task as_task(const Kernel& kernel, std::shared_ptr<int> runs,
                                    std::shared_ptr<int> before) {
  const std::shared_ptr<int> tie = simulator().capturing() ? kernel.comm->graphs : nullptr;
  return [=, wire = std::shared_ptr<Wire>(), finishes = std::vector<Finish>()]() mutable {
    std::string& error = kernel.comm->error;
    if (!wire) {
      if (before && *before <= *runs)
        error = "communicators start their kernels in no fixed order, and may deadlock";
      wire = std::make_shared<Wire>(kernel.comm->tag);
      for (const auto& [name, post] : kernel.calls)
        finishes.push_back(post(*wire, tie ? name + " in a graph" : name));
    }
    if (!wire->poll(error)) return false;
    for (const Finish& finish : finishes) finish();
    ++*runs;
    return true;
  };
}

ncclResult_t launch(const Kernel& kernel) {
  static const int last_on_gpu = simulator().create_event();
  static std::shared_ptr<int> previous_runs;
  static int previous_capture = 0;
  if (kernel.calls.empty()) return ncclSuccess;
  if (std::exchange(previous_capture, capture_of(kernel.stream)) != capture_of(kernel.stream))
    previous_runs.reset();
  const auto runs = std::make_shared<int>(0);
  const int order = orders_launches() ? last_on_gpu : kernel.comm->last_kernel;
  simulator().wait(stream_index(kernel.stream), order);
  if (enqueue(kernel.stream, as_task(kernel, runs, std::exchange(previous_runs, runs)), true)) {
    return ncclUnhandledCudaError;
  }
  simulator().record(order, stream_index(kernel.stream));
  return ncclSuccess;
}

struct Buffer {
  const void* data;
  size_t bytes;
};

ncclResult_t call(ncclComm_t comm, cudaStream_t stream, const Route& route, const std::string& name,
                  const std::vector<Buffer>& buffers, Post post) {
  for (const Buffer& buffer : buffers) {
    if (!simulator().memory().holds(buffer.data, buffer.bytes))
      return misuse(name + " is outside device memory");
  }
  if (comm->connected.insert(route.name).second) {
    if (simulator().capturing()) return misuse(route.name + " was captured before it had run");
    spin_if_stuck_in("transfer");
    if (!reserve_for_library(comm->channels * route.bytes)) {
      last_error = "Cuda failure 2 'out of memory'";
      return ncclUnhandledCudaError;
    }
    comm->reserved += comm->channels * route.bytes;
  }
  if (group_depth == 0) return launch({comm, stream, {{name, post}}});
  if (!group.calls.empty() && (group.comm != comm || group.stream != stream))
    return misuse("a group is mixed");
  group.comm = comm;
  group.stream = stream;
  group.calls.emplace_back(name, post);
  return ncclSuccess;
}

size_t bytes_of(size_t count, ncclDataType_t type) { return count * (type == ncclFloat32 ? 4 : 1); }

void trade(Wire& wire, ncclComm_t comm, const std::string& name, const void* mine, void* all, size_t bytes) {
  for (size_t rank = 0; rank < comm->peers.size(); ++rank) {
    wire.send(comm->peers[rank], name, mine, bytes);
    wire.expect(comm->peers[rank], name, static_cast<std::byte*>(all) + rank * bytes, bytes);
  }
}

ncclResult_t all_reduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                        ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclFloat32 || op != ncclSum) return misuse("only sums of fp32 are modelled");
  const size_t bytes = bytes_of(count, type);
  return call(comm, stream, bytes < 4096 ? tree(comm) : ring(), fmt::format("all-reduce of {}", count),
              {{from, bytes}, {to, bytes}}, [=](Wire& wire, const std::string& name) -> Finish {
                const auto all = std::make_shared<std::vector<float>>(count * comm->peers.size());
                trade(wire, comm, name, from, all->data(), bytes);
                return [=] {
                  for (size_t i = count; i < all->size(); ++i) (*all)[i % count] += (*all)[i];
                  std::memcpy(to, all->data(), bytes);
                };
              });
}

ncclResult_t reduce_scatter(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                            ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclFloat32 || op != ncclSum) return misuse("only sums of fp32 are modelled");
  const size_t whole = count * comm->peers.size();
  return call(comm, stream, ring(), fmt::format("reduce-scatter of {}", count),
              {{from, bytes_of(whole, type)}, {to, bytes_of(count, type)}},
              [=](Wire& wire, const std::string& name) -> Finish {
                const auto all = std::make_shared<std::vector<float>>(whole * comm->peers.size());
                trade(wire, comm, name, from, all->data(), bytes_of(whole, type));
                return [=] {
                  for (size_t i = whole; i < all->size(); ++i) (*all)[i % whole] += (*all)[i];
                  std::memcpy(to, all->data() + comm->rank * count, bytes_of(count, type));
                };
              });
}

ncclResult_t all_gather(const void* mine, void* all, size_t count, ncclDataType_t type, ncclComm_t comm,
                        cudaStream_t stream) {
  const size_t bytes = bytes_of(count, type);
  return call(comm, stream, ring(), fmt::format("all-gather of {} of type {}", count, int(type)),
              {{mine, bytes}, {all, bytes * comm->peers.size()}},
              [=](Wire& wire, const std::string& name) -> Finish {
                trade(wire, comm, name, mine, all, bytes);
                return [] {};
              });
}

ncclResult_t broadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                       ncclComm_t comm, cudaStream_t stream) {
  const size_t bytes = bytes_of(count, type);
  return call(comm, stream, ring(), fmt::format("broadcast of {} of type {} from {}", count, int(type), root),
              {{to, bytes}}, [=](Wire& wire, const std::string& name) -> Finish {
                const auto all = std::make_shared<std::string>(bytes * comm->peers.size(), '\0');
                trade(wire, comm, name, comm->rank == root ? from : to, all->data(), bytes);
                return [=] { all->copy(static_cast<char*>(to), bytes, root * bytes); };
              });
}

template <class Data>
ncclResult_t point_to_point(Data* data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                            cudaStream_t stream) {
  constexpr bool kSends = std::is_const_v<Data>;
  const size_t bytes = bytes_of(count, type);
  return call(comm, stream,
              {fmt::format("{} rank {}", kSends ? "sending to" : "receiving from", peer),
               kSends ? kSending : kReceiving},
              fmt::format("message of {} of type {}", count, int(type)), {{data, bytes}},
              [=](Wire& wire, const std::string& name) -> Finish {
                if constexpr (kSends) wire.send(comm->peers.at(peer), name, data, bytes);
                if constexpr (!kSends) wire.expect(comm->peers.at(peer), name, data, bytes);
                return [] {};
              });
}

struct Id {
  int root;
  int tag;
};
struct Member {
  int rank;
  int world_rank;
  int gpu;
};

ncclResult_t unique_id(ncclUniqueId* unique) {
  static int made = 0;
  const Id id{world_rank(), ++made * 64 + world_rank()};
  std::memcpy(unique->internal, &id, sizeof(id));
  return ncclSuccess;
}

ncclResult_t connect(ncclComm_t* comm, int size, ncclUniqueId unique, int rank, ncclConfig_t* config) {
  spin_if_stuck_in("start");
  Id id{};
  std::memcpy(&id, unique.internal, sizeof(id));
  std::vector<Member> members(size);
  members[rank] = {rank, world_rank(), std::getenv("NCCL_HOSTID") != nullptr ? -1 - rank : current_gpu()};
  const int bytes = size * static_cast<int>(sizeof(Member));
  if (world_rank() == id.root) {
    for (int i = 1; i < size; ++i) {
      Member member{};
      MPI_Recv(&member, sizeof(member), MPI_BYTE, MPI_ANY_SOURCE, id.tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      members.at(member.rank) = member;
    }
    for (const Member& member : members) {
      if (member.rank != rank)
        MPI_Send(members.data(), bytes, MPI_BYTE, member.world_rank, id.tag, MPI_COMM_WORLD);
    }
  } else {
    MPI_Send(&members[rank], sizeof(Member), MPI_BYTE, id.root, id.tag, MPI_COMM_WORLD);
    MPI_Recv(members.data(), bytes, MPI_BYTE, id.root, id.tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  std::set<int> gpus;
  const char* given = std::getenv("NCCL_MAX_CTAS");
  const int most = given != nullptr ? std::atoi(given) : config->maxCTAs;
  *comm = new ncclComm{rank, id.tag, most == NCCL_CONFIG_UNDEF_INT ? 32 : std::min(most, 32)};
  for (const Member& member : members) {
    if (!gpus.insert(member.gpu).second) return misuse("Duplicate GPU detected");
    (*comm)->peers.push_back(member.world_rank);
  }
  return ncclSuccess;
}

[[maybe_unused]] const bool installed = [] {
  dist::nccl::Api& api = dist::nccl::api();
  api.ncclGetVersion = [](int* version) { return *version = static_cast<int>(settings().nccl), ncclSuccess; };
  api.ncclGetLastError = [](ncclComm_t) { return last_error.c_str(); };
  api.ncclGetUniqueId = unique_id;
  api.ncclCommInitRankConfig = connect;
  api.ncclCommDestroy = [](ncclComm_t comm) {
    if (comm->graphs.use_count() > 1)
      Job::fail(1, "ncclCommDestroy would hang: a graph still uses the communicator.");
    reserve_for_library(-comm->reserved);
    return delete comm, ncclSuccess;
  };
  api.ncclCommGetAsyncError = [](ncclComm_t comm, ncclResult_t* state) {
    return *state = comm->error.empty() ? ncclSuccess : misuse(comm->error), ncclSuccess;
  };
  api.ncclAllReduce = all_reduce;
  api.ncclReduceScatter = reduce_scatter;
  api.ncclAllGather = all_gather;
  api.ncclBroadcast = broadcast;
  api.ncclSend = point_to_point<const void>;
  api.ncclRecv = point_to_point<void>;
  api.ncclGroupStart = [] { return ++group_depth, ncclSuccess; };
  api.ncclGroupEnd = [] { return --group_depth > 0 ? ncclSuccess : launch(std::exchange(group, {})); };
  return true;
}();

}  // namespace
}  // namespace shardseg::simulated
