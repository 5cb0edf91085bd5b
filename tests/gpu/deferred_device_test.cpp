// The test device must be as strict as it claims, or the tests that rely on it prove nothing.

#include "tests/support/deferred_device.h"

#include <gtest/gtest.h>

#include "kernels/cpu/cpu_device.h"
#include "shardseg/error.h"
#include "tests/gpu/suites/subject.h"

namespace shardseg::test {
namespace {

std::unique_ptr<Device> deferred(uint64_t order = 0) {
  return make_deferred_device(kernels::make_cpu_device(), {order});
}

TEST(DeferredDeviceDeathTest, RefusesHostAccess) {
  const auto device = deferred();
  const Floats values(*device, {1});
  EXPECT_DEATH(*static_cast<volatile float*>(values.data()) = 2, "");
}

TEST(DeferredDevice, RunsNothingUntilTheHostWaits) {
  const auto device = deferred();
  const Floats values(*device, {1});
  float seen = 0;
  device->copy(&seen, values.data(), sizeof(seen), CopyKind::to_host, Stream::compute);
  EXPECT_EQ(seen, 0);
  device->synchronize();
  EXPECT_EQ(seen, 1);
}

TEST(DeferredDevice, RefusesAllocatingAndWaitingInsideAStep) {
  const auto device = deferred();
  const Event event = device->create_event();
  device->begin_step();
  EXPECT_THROW(device->allocate(1), Error);
  EXPECT_THROW(device->allocate_pinned(1), Error);
  EXPECT_THROW(device->synchronize(), Error);
  EXPECT_THROW(device->synchronize(event), Error);
  device->end_step();
  EXPECT_NO_THROW(device->synchronize());
}

TEST(DeferredDevice, RunsUnorderedStreamsBothWays) {
  for (const uint64_t order : {0, 1}) {
    const auto device = deferred(order);
    const Floats a(*device, {1});
    const Floats b(*device, {10});
    add(*device, a, b, Stream::halo);
    add(*device, a, a, Stream::compute);
    device->synchronize();
    EXPECT_EQ(b.read()[0], order == 0 ? 12 : 11);
  }
}

TEST(DeferredDevice, RefusesACaptureThatLeavesAStreamOpen) {
  const auto device = deferred();
  const Floats a(*device, {1});
  const Event fork = device->create_event();
  EXPECT_THROW(device->capture([&] {
    device->record(fork, Stream::compute);
    device->wait(Stream::halo, fork);
    add(*device, a, a, Stream::halo);
  }),
               Error);
}

}  // namespace
}  // namespace shardseg::test
