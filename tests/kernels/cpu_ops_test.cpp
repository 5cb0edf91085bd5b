#include <gtest/gtest.h>
#include <cstdlib>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/launch.h"
#include "tests/kernels/op_suite.h"

namespace shardseg::test {
namespace {

DeviceFactory on(kernels::cpu::Isa isa) {
  return [isa]() -> std::unique_ptr<Device> {
    if (isa > kernels::cpu::best_isa()) return nullptr;
    setenv("SHARDSEG_ISA", kernels::cpu::name_of(isa), 1);
    auto device = kernels::make_cpu_device();
    unsetenv("SHARDSEG_ISA");
    return device;
  };
}

INSTANTIATE_TEST_SUITE_P(Portable, OpTest, testing::Values(on(kernels::cpu::Isa::portable)));
INSTANTIATE_TEST_SUITE_P(Avx2, OpTest, testing::Values(on(kernels::cpu::Isa::avx2)));
INSTANTIATE_TEST_SUITE_P(Avx512, OpTest, testing::Values(on(kernels::cpu::Isa::avx512)));

}  // namespace
}  // namespace shardseg::test
