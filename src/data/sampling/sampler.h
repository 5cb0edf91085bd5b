#pragma once

#include <memory>

#include "data/training_data.h"

namespace shardseg::data {

/// Draws the samples of each forward pass, and stages what one rank needs of them for `record_input`.
class Sampler {
 public:
  /// `owned` is this rank's part of the patch and may be empty. Its replica has the samples
  /// [first_sample, first_sample + samples) of data.batch. `data` must outlive the sampler.
  Sampler(const TrainingData& data, const Config& config, const Box& owned, int64_t first_sample,
          int64_t samples);
  ~Sampler();

  /// Equals `input_staging_bytes`, and is never 0.
  size_t staging_bytes() const;
  /// A function of the seed, `pass` and the sample alone. Passes count from 0. Returns how many bytes from
  /// the start are in use. Several threads may call it at once.
  size_t fill(int64_t pass, std::byte* staging) const;
  /// Of the whole batch. Any thread may call it.
  std::vector<std::string> case_names(int64_t pass) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardseg::data
