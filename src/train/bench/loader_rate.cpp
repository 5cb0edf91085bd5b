#include "train/bench/loader_rate.h"

#include "core/stopwatch.h"

namespace shardseg::training {
namespace {

/// Enough passes that rare draws, which cost several times the usual one, count as often as they come.
int64_t passes_to_time(const StepSpec& spec) {
  constexpr int64_t kVoxelsPerRank = 1'000'000'000;
  const DataConfig& config = spec.config.data;
  return std::clamp<int64_t>(kVoxelsPerRank * spec.grid.ranks() / config.batch / product(config.patch), 8,
                             2000);
}

}  // namespace

LoaderRate measure_loader(Setup& setup) {
  const StepSpec& spec = setup.stepper().spec();
  const Group& world = setup.runtime().world;
  const data::Sampler sampler(setup.data(), spec.config, spec.owned(), spec.grid.replica() * spec.samples(),
                              spec.samples());
  const ReadAhead ahead = ReadAhead::for_device(DeviceKind::cuda, spec.batch.bytes);
  BatchReader reader(*setup.runtime().device, spec.batch.bytes, ahead,
                     [&](int64_t pass, std::byte* staging) { return sampler.fill(pass, staging); });
  const auto stage = [&](int64_t first, int64_t count) {
    size_t bytes = 0;
    for (int64_t pass = first; pass < first + count; ++pass) {
      bytes += reader.take(pass).size();
      reader.release();
    }
    return bytes;
  };
  const int64_t passes = passes_to_time(spec);
  // Touches the buffers' pages. These are later passes, so that nothing timed has been read ahead.
  stage(passes, passes / 4);
  world.barrier();
  const Stopwatch watch;
  const size_t bytes = stage(0, passes);
  const double seconds = std::ranges::max(world.all_gather_value(watch.seconds()));
  const auto most_bytes = static_cast<double>(std::ranges::max(world.all_gather_value(bytes)));
  return {ahead.threads, static_cast<double>(passes * spec.config.data.batch) / seconds,
          most_bytes * static_cast<double>(spec.config.train.accumulate) / static_cast<double>(passes)};
}

}  // namespace shardseg::training
