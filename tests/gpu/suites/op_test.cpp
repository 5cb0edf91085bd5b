#include "tests/gpu/suites/subject.h"
#include "tests/kernels/op_suite.h"

namespace shardseg::test {

INSTANTIATE_TEST_SUITE_P(Subject, OpTest, testing::Values([] { return open_subject(); }));

}  // namespace shardseg::test
