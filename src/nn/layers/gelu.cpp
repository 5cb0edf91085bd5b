#include "nn/layers/parts/pointwise.h"

namespace shardseg::nn {

void add_gelu_kinds(Kinds& kinds) {
  kinds["gelu"] = [](Entry& /*entry*/, NetworkBuilder& net) {
    const int input = net.input();
    net.append({input}, net[input].channels, std::make_shared<PointwiseOperation<kernels::Gelu>>());
  };
}

}  // namespace shardseg::nn
