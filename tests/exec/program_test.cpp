#include "exec/program.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "exec/check.h"
#include "exec/halo.h"
#include "exec/listing.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/gpu_estimate.h"
#include "shardseg/error.h"

namespace shardseg::test {
namespace {

using namespace exec;
using dist::Team;
using testing::HasSubstr;
using Record = std::function<void(Recorder&)>;

constexpr Box kCube = Box::of_size({4, 4, 4});

OwnedTensor cube(Recorder& recorder) { return recorder.tensor(DType::bf16, 2, kCube, 8); }

OwnedTensor zeros(Recorder& recorder, const Box& box = kCube) {
  OwnedTensor tensor = recorder.tensor(DType::bf16, 2, box, 8);
  recorder.zero(tensor);
  return tensor;
}

Event send(Recorder& recorder, const Tensor& tensor) {
  return recorder.exchange({{1, tensor.data, tensor.bytes()}}, {});
}
Event receive(Recorder& recorder, const Tensor& tensor) {
  return recorder.exchange({}, {{1, tensor.data, tensor.bytes()}});
}

class Programs : public testing::Test {
 protected:
  /// For the first of two shards.
  ProgramPlan plan(Record record) {
    return {convolutions, dist::ProcessGrid::of({2, 1, 1}, 2, 0, 1), std::move(record)};
  }
  std::string fault(Record record) {
    return first_fault(plan(std::move(record)).recording()).value_or("sound");
  }

  /// What making a program throws. `record` is told whether it runs for the first time.
  std::string failure(const std::function<void(Recorder&, bool)>& record) {
    bool planning = true;
    const ProgramPlan planned = plan([&](Recorder& recorder) { record(recorder, planning); });
    planning = false;
    try {
      const Program program(planned, *cpu, alone, cpu->allocate(planned.cost().arena_bytes));
    } catch (const Error& error) {
      return error.what();
    }
    return "sound";
  }

  std::unique_ptr<Device> cpu = kernels::make_cpu_device();
  ConvolutionCache convolutions{*cpu};
  dist::Teams alone;
  float* outside = reinterpret_cast<float*>(planning_address());
};

TEST_F(Programs, AReadNeedsEveryByteOfItsBoxWritten) {
  const auto assemble = [&](int64_t columns, int64_t read) {
    return fault([=](Recorder& recorder) {
      const OwnedTensor whole = cube(recorder);
      copy_overlap(recorder, zeros(recorder, {{0, 0, 0}, {4, 4, 2}}), whole);
      copy_overlap(recorder, zeros(recorder, {{0, 0, 4 - columns}, {4, 4, 4}}), whole);
      recorder.scope("reader");
      copy_overlap(recorder, whole, zeros(recorder, {{3, 3, 0}, {4, 4, read}}));
    });
  };
  EXPECT_EQ(assemble(2, 4), "sound");
  EXPECT_EQ(assemble(1, 2), "sound");
  EXPECT_EQ(assemble(1, 3), "command 5 (transfer in reader) reads bytes of b0 that nothing has written");
  EXPECT_THAT(
      fault([](Recorder& recorder) { copy_overlap(recorder, zeros(recorder), cube(recorder), true); }),
      HasSubstr("nothing has written"));
}

TEST_F(Programs, ABufferIsNeitherUsedAfterItsReleaseNorOverrun) {
  EXPECT_THAT(fault([](Recorder& recorder) {
                const Tensor stale = Tensor(zeros(recorder));
                copy_overlap(recorder, stale, cube(recorder));
              }),
              HasSubstr("uses b0 after its release"));
  for (const int64_t shift : {-1, 1}) {
    EXPECT_THAT(fault([=](Recorder& recorder) { recorder.zero(recorder.floats(8).get() + shift, 8); }),
                HasSubstr("reaches outside the 32 bytes of b0"));
  }
  EXPECT_THAT(
      fault([](Recorder& recorder) { recorder.zero(const_cast<float*>(recorder.constant<float>({1})), 1); }),
      HasSubstr("writes to the constant"));
}

TEST_F(Programs, WorkOnOtherStreamsIsWaitedFor) {
  const auto between = [&](auto start, auto meanwhile) {
    return fault([=](Recorder& recorder) {
      OwnedTensor message = zeros(recorder);
      const Event done = start(recorder, message);
      meanwhile(recorder, message);
      recorder.join(done, Activity::halo);
    });
  };
  const auto read = [](Recorder& recorder, OwnedTensor& message) {
    copy_overlap(recorder, message, cube(recorder));
  };
  const auto write = [](Recorder& recorder, OwnedTensor& message) { recorder.zero(message); };
  const auto release = [](Recorder& /*recorder*/, OwnedTensor& message) { message = {}; };
  EXPECT_EQ(between(send, read), "sound");
  EXPECT_THAT(between(send, write), HasSubstr("races with command 1 (exchange"));
  EXPECT_THAT(between(receive, read), HasSubstr("races with command 1 (exchange"));
  EXPECT_THAT(between(send, release), HasSubstr("comes after the release of b0"));
  EXPECT_THAT(fault([](Recorder& recorder) { send(recorder, zeros(recorder)); }),
              HasSubstr("never waited for"));
}

TEST_F(Programs, AWaitCoversItsStreamsEarlierWorkOnly) {
  const auto touch = [&](int awaited, int64_t touched) {
    return fault([&](Recorder& recorder) {
      const std::array done{recorder.all_reduce(Team::gradients, outside, 8, Activity::gradient),
                            recorder.all_reduce(Team::gradients, outside + 8, 8, Activity::gradient),
                            recorder.exchange({}, {{1, outside + 16, 32}})};
      recorder.join(done[awaited], Activity::gradient);
      recorder.zero(outside + touched, 1);
      for (const Event event : done) recorder.join(event, Activity::gradient);
    });
  };
  EXPECT_EQ(touch(0, 7), "sound");
  EXPECT_THAT(touch(0, 8), HasSubstr("races with command 1"));
  EXPECT_EQ(touch(1, 0), "sound");
  EXPECT_THAT(touch(2, 0), HasSubstr("races with command 0"));
}

TEST_F(Programs, TheEnvironmentTurnsTheCheckOn) {
  setenv("SHARDSEG_CHECK_STEPS", "1", 1);
  EXPECT_THAT(
      failure([](Recorder& recorder, bool) { copy_overlap(recorder, cube(recorder), cube(recorder)); }),
      HasSubstr("nothing has written"));
}

TEST_F(Programs, TheSecondRunMustRepeatTheFirst) {
  EXPECT_EQ(failure([](Recorder& recorder, bool) { zeros(recorder); }), "sound");
  EXPECT_THAT(failure([](Recorder& recorder, bool first) { recorder.floats(first ? 8 : 9); }),
              HasSubstr("asks for 36 bytes"));
  EXPECT_THAT(failure([](Recorder& recorder, bool first) { first ? nullptr : recorder.floats(1); }),
              HasSubstr("asks for 4 bytes"));
  EXPECT_THAT(failure([](Recorder& recorder, bool first) { first ? recorder.floats(1) : nullptr; }),
              HasSubstr("other buffers"));
  EXPECT_THAT(failure([](Recorder& recorder, bool first) {
                auto kept = recorder.floats(8);
                if (first) kept.reset();
                recorder.floats(8);
              }),
              HasSubstr("other spans"));
  EXPECT_THAT(failure([](Recorder& recorder, bool first) { first ? cube(recorder) : zeros(recorder); }),
              HasSubstr("has 1 commands"));
}

TEST_F(Programs, EveryOperandCountsOncePerReadOrWrite) {
  constexpr double kTensor = 2 * 64 * 8 * 2;
  const auto bytes = [&](Record record) { return plan(std::move(record)).cost().moved_bytes; };
  EXPECT_EQ(bytes([](Recorder& recorder) { copy_overlap(recorder, cube(recorder), cube(recorder)); }),
            2 * kTensor);
  EXPECT_EQ(bytes([](Recorder& recorder) { copy_overlap(recorder, cube(recorder), cube(recorder), true); }),
            3 * kTensor);
  for (const bool same : {true, false}) {
    EXPECT_EQ(
        bytes([=](Recorder& recorder) {
          const OwnedTensor first = cube(recorder);
          const OwnedTensor second = same ? first : cube(recorder);
          recorder.launch(kernels::NormGradientSums<kernels::StoredGradient<1>>{
              {kernels::domain_of(first), {first.view()}, second.view(), {}}, recorder.floats(32).get()});
        }),
        (same ? 1 : 2) * kTensor + 32 * 4);
  }
}

TEST_F(Programs, CountsAreThoseOfThePlannedDevice) {
  const ConvShape shape{DType::bf16, 1, 8, 8, {32, 32, 32}, {32, 32, 32}};
  const Record record = [&](Recorder& recorder) {
    const OwnedTensor image = recorder.tensor(shape.type, 1, Box::of_size(shape.input), 8);
    recorder.launch(kernels::FindNonFinite{kernels::domain_of(image), image.view(), outside});
    recorder.convolve(shape, ConvDirection::weight_gradient, {image.data, outside, image.data});
    recorder.copy(outside, outside + 8, 32);
    recorder.all_reduce(Team::world, outside, 8, Activity::norm);
    recorder.join(recorder.exchange({{1, outside, 8}, {1, outside + 2, 4}}, {}), Activity::halo);
  };
  const ProgramCost on_cpu = plan(record).cost();
  EXPECT_EQ(on_cpu.launches, 3);
  EXPECT_EQ(on_cpu.messages, 2);
  EXPECT_EQ(on_cpu.peers, 1);
  EXPECT_EQ(on_cpu.sent_bytes(), 32 + 12);
  EXPECT_EQ(on_cpu.products, 32 * 32 * 32 * 8 * 8);

  // There the reduction and the weight gradient each have a second kernel.
  const auto gpu = kernels::make_gpu_estimator({});
  ConvolutionCache estimated(*gpu);
  EXPECT_EQ(ProgramPlan(estimated, {}, record).cost().launches, 5);
}

TEST_F(Programs, TheListingNamesWhatEachCommandTouches) {
  const ProgramPlan planned = plan([&](Recorder& recorder) {
    recorder.scope("layer");
    const OwnedTensor message = zeros(recorder);
    recorder.join(send(recorder, message), Activity::halo);
    recorder.copy(outside + 2, message.data, 16);
  });
  EXPECT_THAT(listing_of(planned.recording(), *cpu, {{outside, "state"}}),
              testing::ContainsRegex("0 +layer +compute +fill +1 +2048 +0 +1x1x1x16x64 +-> b0\n"
                                     "1 +layer +halo +exchange +0 +0 +2048 +to .1., from .. +b0 -> *\n"
                                     "2 +layer +compute +wait +0 +0 +0 +for 1 *\n"
                                     "3 +layer +compute +copy +1 +32 +0 +b0 -> state\\+8"));
}

}  // namespace
}  // namespace shardseg::test
