#pragma once

#include "nn/graph/network.h"

namespace shardseg::nn {

/// The elements that all shards together send as halos, for one sample's forward pass.
int64_t halo_elements(const Network& network, const Int3& patch, const Int3& shards);

/// Of all ways to arrange `ranks` as replicas x shards, the one that sends the fewest bytes. Ties go to
/// depth.
Int3 choose_shards(const Network& network, const Int3& patch, int64_t batch, int ranks);

}  // namespace shardseg::nn
