// One suite for every transport, on however many ranks it is started with.

#include <gtest/gtest.h>

#include "dist/transport/mpi_communicator.h"
#include "dist/transport/nccl/transport.h"
#include "dist/transport/staged_communicator.h"
#include "tests/gpu/suites/subject.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using Values = std::vector<float>;

/// Different for each rank and place, and exact in sums.
Values values_of(int rank, size_t count) {
  Values values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>((rank + 1) * (i % 1000 + 1));
  return values;
}

class Transport : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Communicator> connect() {
    if (GetParam() == "staged") return dist::make_staged_communicator(*device, world());
    return GetParam() == "nccl" ? dist::make_nccl_communicator(*device, world())
                                : dist::make_mpi_communicator(world(), *device);
  }
  Values total(size_t count) const { return values_of(size * (size + 1) / 2 - 1, count); }

  std::unique_ptr<Device> device = open_subject();
  std::unique_ptr<Communicator> all = connect();
  const int rank = all->rank();
  const int size = all->size();
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
};

TEST_P(Transport, AllReduceSumsInPlace) {
  for (const size_t count : {0, 1, 7, 100'003}) {
    const Floats values(*device, values_of(rank, count));
    all->all_reduce(values.data(), count, Stream::compute);
    EXPECT_TRUE(values.read() == total(count)) << count;
  }
}

TEST_P(Transport, AllRanksGetTheSameBits) {
  Values mine = values_of(rank, 999);
  for (float& value : mine) value = 1 / (value + 0.3F);
  const Floats values(*device, mine);
  all->all_reduce(values.data(), values.count(), Stream::compute);
  const Values sums = values.read();
  const std::string bits(reinterpret_cast<const char*>(sums.data()), values.bytes());
  EXPECT_TRUE(bits == world().broadcast(bits));
}

TEST_P(Transport, AllGatherKeepsRankOrderAlsoInPlace) {
  Values expected;
  for (int peer = 0; peer < size; ++peer) {
    for (const float value : values_of(peer, 5)) expected.push_back(value);
  }
  const Floats mine(*device, values_of(rank, 5));
  for (const bool in_place : {false, true}) {
    const Floats gathered(*device, Values(expected.size()));
    float* slot = gathered.data() + 5 * rank;
    if (in_place) device->copy(slot, mine.data(), mine.bytes(), CopyKind::on_device, Stream::compute);
    all->all_gather(in_place ? slot : mine.data(), gathered.data(), mine.bytes(), Stream::compute);
    EXPECT_EQ(gathered.read(), expected);
  }
}

TEST_P(Transport, BroadcastsFromAnyRoot) {
  for (int root = 0; root < size; ++root) {
    const Floats values(*device, values_of(rank, 33));
    all->broadcast(values.data(), values.bytes(), root, Stream::compute);
    EXPECT_EQ(values.read(), values_of(root, 33));
  }
}

TEST_P(Transport, MessagesToOnePeerMatchInOrder) {
  constexpr size_t kLong = 300'000;
  const Floats out(*device, values_of(rank, kLong));
  const Floats first(*device, Values(kLong));
  const Floats second(*device, Values(3));
  const Floats back(*device, Values(4));
  const std::vector<Message> sends{{next, out.data(), out.bytes()},
                                   {next, out.data(), 0},
                                   {next, out.data(), 12},
                                   {previous, out.data(), 16}};
  const std::vector<Message> receives{{previous, first.data(), first.bytes()},
                                      {previous, first.data(), 0},
                                      {previous, second.data(), 12},
                                      {next, back.data(), 16}};
  all->exchange(sends, receives, Stream::compute);
  EXPECT_TRUE(first.read() == values_of(previous, kLong));
  EXPECT_EQ(second.read(), values_of(previous, 3));
  EXPECT_EQ(back.read(), values_of(next, 4));
}

TEST_P(Transport, OnlyTheRanksInvolvedExchange) {
  const Floats values(*device, values_of(rank, 9));
  const Floats landing(*device, values_of(rank, 9));
  std::vector<Message> sends;
  std::vector<Message> receives;
  if (rank == 0) sends.push_back({size - 1, values.data(), values.bytes()});
  if (rank == size - 1) receives.push_back({0, landing.data(), landing.bytes()});
  if (rank == 0 || rank == size - 1) all->exchange(sends, receives, Stream::compute);
  all->all_reduce(values.data(), values.count(), Stream::compute);
  EXPECT_EQ(landing.read(), values_of(rank == size - 1 ? 0 : rank, 9));
  EXPECT_EQ(values.read(), total(9));
}

TEST_P(Transport, SplitsByColour) {
  const auto part = all->split(rank % 2);
  EXPECT_EQ(part->rank(), rank / 2);
  const Floats values(*device, {1});
  part->all_reduce(values.data(), 1, Stream::compute);
  const int members = (size + 1 - rank % 2) / 2;
  EXPECT_EQ(values.read(), Values{static_cast<float>(members)});
}

/// A training step's pattern: a bucket, a halo and a statistic on three streams and communicators.
TEST_P(Transport, OverlapsStreamsAndReplays) {
  std::unique_ptr<Graph> graph;  // Outlives two of its communicators.
  const auto shards = all->split(0);
  const auto gradients = all->split(0);
  const Floats mine(*device, values_of(rank, 64));
  const Floats bucket(*device, Values(64));
  const Floats halo(*device, Values(64));
  const Floats statistic(*device, Values(64));
  const Floats result(*device, Values(64));
  const Event ready = device->create_event();
  const Event reduced = device->create_event();
  const Event received = device->create_event();
  const std::vector<Message> sends{{next, mine.data(), mine.bytes()}};
  const std::vector<Message> receives{{previous, halo.data(), halo.bytes()}};
  const auto step = [&] {
    for (const Floats* to : {&bucket, &statistic}) {
      device->copy(to->data(), mine.data(), mine.bytes(), CopyKind::on_device, Stream::compute);
    }
    device->record(ready, Stream::compute);
    device->wait(Stream::gradient, ready);
    gradients->all_reduce(bucket.data(), 64, Stream::gradient);
    device->record(reduced, Stream::gradient);
    device->wait(Stream::halo, ready);
    shards->exchange(sends, receives, Stream::halo);
    device->record(received, Stream::halo);
    all->all_reduce(statistic.data(), 64, Stream::compute);
    for (const Event event : {received, reduced}) device->wait(Stream::compute, event);
    for (const Floats* from : {&bucket, &halo, &statistic}) add(*device, *from, result, Stream::compute);
  };
  step();
  if (all->capturable()) graph = device->capture(step);
  for (int replay = 0; replay < 3; ++replay) graph ? graph->launch() : step();
  step();
  EXPECT_EQ(result.read(), values_of(5 * (size * (size + 1) + previous + 1) - 1, 64));
}

/// A planted fault, which the NCCL double must report.
TEST_P(Transport, DISABLED_SwappedCollectives) {
  const Floats values(*device, Values(size));
  for (const bool reduces : {rank == 0, rank != 0}) {
    if (reduces) all->all_reduce(values.data(), 1, Stream::compute);
    if (!reduces) all->all_gather(values.data() + rank, values.data(), sizeof(float), Stream::compute);
  }
  device->synchronize();
}

/// Another: communicators that are not split from one another don't take turns.
TEST_P(Transport, DISABLED_UnorderedCommunicators) {
  const auto stranger = connect();
  const Floats values(*device, Values(2));
  all->all_reduce(values.data(), 1, Stream::gradient);
  stranger->all_reduce(values.data() + 1, 1, Stream::compute);
  device->synchronize();
}

INSTANTIATE_TEST_SUITE_P(Each, Transport,
                         testing::Values(subject_kind() == "cuda" ? "nccl" : "mpi", "staged"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace shardseg::test
