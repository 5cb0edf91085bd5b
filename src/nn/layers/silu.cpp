#include "nn/layers/parts/pointwise.h"

namespace shardseg::nn {

void add_silu_kinds(Kinds& kinds) {
  kinds["silu"] = [](Entry& /*entry*/, NetworkBuilder& net) {
    const int input = net.input();
    net.append({input}, net[input].channels, std::make_shared<PointwiseOperation<kernels::Silu>>());
  };
}

}  // namespace shardseg::nn
