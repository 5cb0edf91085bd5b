#include <cmath>

#include "tests/kernels/op_suite.h"
#include "tests/support/layer_trial.h"

namespace shardseg::test {

TEST_P(OpTest, SiluMatchesItsDefinition) {
  const auto silu = [](const LayerSite& at) { return at.input() / (1 + std::exp(-at.input())); };
  for (const DType type : kTypes)
    EXPECT_TRUE(matches_definition(device(), {R"({"kind": "silu"})", type}, silu));
}

}  // namespace shardseg::test
