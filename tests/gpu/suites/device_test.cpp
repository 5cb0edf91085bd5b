#include <gtest/gtest.h>

#include "tests/gpu/suites/subject.h"

namespace shardseg::test {
namespace {

using HostFloats = std::vector<float>;

/// Doubles `x` by way of a side stream, and then adds one.
struct Detour {
  Device& device;
  Floats x{device, HostFloats(1000, 1)};
  Floats copy{device, HostFloats(1000, 0)};
  Floats one{device, HostFloats(1000, 1)};
  Event forked = device.create_event();
  Event joined = device.create_event();

  void enqueue() const {
    device.record(forked, Stream::compute);
    device.wait(Stream::halo, forked);
    device.copy(copy.data(), x.data(), x.bytes(), CopyKind::on_device, Stream::halo);
    device.record(joined, Stream::halo);
    device.wait(Stream::compute, joined);
    add(device, copy, x, Stream::compute);
    add(device, one, x, Stream::compute);
  }
  /// Where the device captures, as a graph.
  std::function<void()> replayable() const {
    const std::shared_ptr<Graph> graph = device.capture([this] { enqueue(); });
    EXPECT_EQ(graph == nullptr, subject_kind() == "cpu");
    return [this, graph] { graph ? graph->launch() : enqueue(); };
  }
};

TEST(Device, EventsOrderStreams) {
  for (int round = 0; round < 4; ++round) {
    const auto device = open_subject();
    const Detour detour{*device};
    for (int step = 0; step < 3; ++step) detour.enqueue();
    EXPECT_EQ(detour.x.read(), HostFloats(1000, 15));
  }
}

TEST(Device, CapturingRunsNothingAndEachLaunchRunsAll) {
  const auto device = open_subject();
  const Detour detour{*device};
  detour.enqueue();
  const auto replay = detour.replayable();
  EXPECT_EQ(detour.x.read(), HostFloats(1000, 3));
  replay();
  detour.enqueue();
  replay();
  EXPECT_EQ(detour.x.read(), HostFloats(1000, 31));
}

TEST(Device, EventsReachIntoAndOutOfGraphs) {
  for (int round = 0; round < 4; ++round) {
    const auto device = open_subject();
    const Floats input(*device, {0});
    const Floats total(*device, {0});
    const Memory pinned = device->allocate_pinned(3 * sizeof(float));
    auto* batches = reinterpret_cast<float*>(pinned.get());
    const Event uploaded = device->create_event();
    const Event consumed = device->create_event();
    const auto step = [&] {
      device->wait(Stream::compute, uploaded);
      add(*device, input, total, Stream::compute);
      device->record(consumed, Stream::compute);
    };
    const std::unique_ptr<Graph> graph = device->capture(step);
    for (int batch = 0; batch < 3; ++batch) {
      batches[batch] = static_cast<float>(1 << (4 * batch));
      device->wait(Stream::upload, consumed);
      device->copy(input.data(), batches + batch, sizeof(float), CopyKind::to_device, Stream::upload);
      device->record(uploaded, Stream::upload);
      graph ? graph->launch() : step();
    }
    device->synchronize(consumed);
    EXPECT_EQ(total.read(), HostFloats{0x111});
  }
}

TEST(Device, AlignsItsMemory) {
  const auto device = open_subject();
  for (const size_t bytes : {0, 1, 1000}) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(device->allocate(bytes).get()) % 256, 0);
  }
}

}  // namespace
}  // namespace shardseg::test
