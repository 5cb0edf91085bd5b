#include "nn/graph/layout.h"

#include <tuple>

#include "nn/graph/geometry.h"

namespace shardseg::nn {

int64_t halo_elements(const Network& network, const Int3& patch, const Int3& shards) {
  int64_t total = 0;
  for (const Layer& layer : network.layers) {
    if (layer.inputs.empty()) continue;
    const LayerGeometry geometry(network, layer, patch);
    // Shards are products of intervals, so sums over all of them are products of sums along each axis.
    Int3 read{};
    Int3 read_at_home{};
    for (int a = 0; a < 3; ++a) {
      dist::ProcessGrid line;
      line.shards[a] = shards[a];
      for (int shard = 0; shard < shards[a]; ++shard) {
        const Box input = geometry.input_box(geometry.work_box(layer.box(line, shard, patch)));
        read[a] += input.size()[a];
        read_at_home[a] += input.intersect(geometry.input.box(line, shard, patch)).size()[a];
      }
    }
    for (const int input : layer.inputs) {
      const int64_t channels = network.layers[input].channels;
      total += (product(read) - product(read_at_home)) * (input == 0 ? channels : pad_channels(channels));
    }
  }
  return total;
}

Int3 choose_shards(const Network& network, const Int3& patch, int64_t batch, int ranks) {
  Int3 best{ranks, 1, 1};
  // Idle ranks send nothing, so layouts with fewer of them come first.
  std::tuple<int64_t, int64_t> least{INT64_MAX, 0};
  for (int64_t d = ranks; d > 0; --d) {
    for (int64_t h = ranks % d == 0 ? ranks / d : 0; h > 0; --h) {
      for (int64_t w = ranks % (d * h) == 0 ? ranks / (d * h) : 0; w > 0; --w) {
        const Int3 shards{d, h, w};
        const int64_t replicas = ranks / product(shards);
        if (replicas * product(shards) != ranks || batch % replicas != 0) continue;
        const int64_t busy =
            replicas * product(per_axis([&](int a) { return std::min(shards[a], patch[a]); }));
        const std::tuple cost{ranks - busy, halo_elements(network, patch, shards)};
        if (cost < least) std::tie(least, best) = std::tuple(cost, shards);
      }
    }
  }
  return best;
}

}  // namespace shardseg::nn
