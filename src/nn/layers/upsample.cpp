#include <cmath>

#include "nn/graph/network_builder.h"
#include "nn/layers/parts/resampling.h"

namespace shardseg::nn {
namespace {

void add_upsample(Entry& entry, NetworkBuilder& net) {
  const Int3 factor = entry.triple("factor", {2, 2, 2}, 1, 16);
  Window window{.kernel = factor, .stride = factor, .transposed = true};
  AxisWeight weight = [](int, int64_t, int64_t, int64_t) { return 1.0; };
  if (entry.choice("mode", {"nearest", "trilinear"}) == 1) {
    // An input counts for the outputs that lie less than one input voxel from its centre.
    window.kernel = per_axis([&](int a) { return 2 * factor[a] - factor[a] % 2; });
    window.padding.low = window.padding.high = per_axis([&](int a) { return factor[a] / 2; });
    weight = [factor](int axis, int64_t output, int64_t input, int64_t size) {
      const double position = (static_cast<double>(output) + 0.5) / static_cast<double>(factor[axis]) - 0.5;
      return 1 -
             std::abs(std::clamp(position, 0.0, static_cast<double>(size - 1)) - static_cast<double>(input));
    };
  }
  const int input = net.input();
  net.append({input}, net[input].channels, resampling(window, weight));
}

}  // namespace

void add_upsample_kinds(Kinds& kinds) { kinds["upsample"] = add_upsample; }

}  // namespace shardseg::nn
