#include "nn/graph/network_builder.h"

namespace shardseg::nn {
namespace {

void add_slope(NetworkBuilder& net, double slope) {
  net.extend_epilogue([](const Layer& layer) { return layer.epilogue.slope == 1; }).slope =
      static_cast<float>(slope);
}

}  // namespace

void add_relu_kinds(Kinds& kinds) {
  kinds["relu"] = [](Entry& /*entry*/, NetworkBuilder& net) { add_slope(net, 0); };
  kinds["leaky_relu"] = [](Entry& entry, NetworkBuilder& net) {
    add_slope(net, entry.number("slope", 0.01, -1, 1));
  };
}

}  // namespace shardseg::nn
