#include "nn/graph/network_builder.h"

namespace shardseg::nn {

void add_concat_kinds(Kinds& kinds) {
  kinds["concat"] = [](Entry& /*entry*/, NetworkBuilder& net) { net.concatenate(); };
}

}  // namespace shardseg::nn
