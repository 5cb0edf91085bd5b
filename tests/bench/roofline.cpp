// Counts a GPU step's products, bytes and launches from its plan, and prints the time that each allows on an
// H100 SXM. Arguments are config assignments.

#include <fmt/core.h>

#include "train/step/estimate.h"

int main(int argc, char** argv) {
  using namespace shardseg;
  constexpr double kFlops = 989e12;
  constexpr double kBytesPerSecond = 3.35e12;

  Config config = Config::load(
      "", {"device=cuda", "precision=bf16", "data.patch=[128,128,128]", "data.batch=2", "data.augment=none",
           "model.widths=[32,64,128,256,320]", "optimizer.kind=sgd", "train.keep_inputs=true"});
  for (int i = 1; i < argc; ++i) config.set(argv[i]);
  const exec::ProgramCost cost =
      training::estimate_step(config, 1, data::labels_of_values({0, 1, 2}), 1).step;
  const double multiplying = 2 * cost.products / kFlops;
  const double moving = cost.moved_bytes / kBytesPerSecond;
  fmt::print("{:.2f} TFLOP: {:.1f} ms\n{:.1f} GB: {:.1f} ms\n{} launches\n", 2e-12 * cost.products,
             1e3 * multiplying, 1e-9 * cost.moved_bytes, 1e3 * moving, cost.launches);
  const auto batch = static_cast<double>(config.data.batch);
  fmt::print("Bound: {:.0f} samples/s, or {:.0f} if the two never overlap\n",
             batch / std::max(multiplying, moving), batch / (multiplying + moving));
}
