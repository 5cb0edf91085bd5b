#pragma once

#include "train/setup.h"

namespace shardseg::training {

struct LoaderRate {
  int threads = 1;                // Of rank 0.
  double samples_per_second = 0;  // Of all ranks together.
  double uploaded_bytes = 0;      // A step's mean, on the rank with the most.
};

/// Stages batches on the host alone, as fast as the threads that would feed a GPU can. Collective.
LoaderRate measure_loader(Setup& setup);

}  // namespace shardseg::training
