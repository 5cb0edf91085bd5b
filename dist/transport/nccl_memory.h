#pragma once

#include <cstddef>

namespace shardseg::dist {

/// NCCL opens up to 32 channels to each peer, and each has buffers of its own, which came to 3.3 GB for 7
/// peers on H100s. A step's transfers are small or hidden behind compute, so a few channels carry them. NCCL
/// rounds the channels of sends up to a power of two.
constexpr int kNcclChannels = 4;

/// The device memory of NCCL's connections: an allowance, from those 14 MiB a channel and peer. Collectives
/// link a rank to its neighbour in a ring, and to a parent and two children in a tree.
constexpr size_t nccl_bytes(size_t communicators, size_t halo_peers) {
  return (4 * communicators + halo_peers) * kNcclChannels * (size_t{14} << 20);
}

}  // namespace shardseg::dist
