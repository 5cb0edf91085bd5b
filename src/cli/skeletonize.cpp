#include "cli/command.h"
#include "core/log.h"
#include "infer/membranes/tools.h"

namespace shardseg::cli::skeletonize_command {
namespace {

std::string input;
std::string out;

int run(const Group& world) {
  const Int3 shape = infer::skeletonize(input, out, world);
  print_result(fmt::format("Wrote {}, of shape {}.", out, to_string(shape)));
  return 0;
}

const Registration registration(
    {"skeletonize",
     "Thin segmented membranes to their centre surface",
     "shardseg skeletonize --input predictions/tomogram.mrc --out skeleton.mrc",
     {{"--input", &input, "A segmentation; all that is not 0 counts", true, "VOLUME"},
      {"--out", &out, "A new volume, whose ending picks the format", true, "VOLUME"}},
     run});

}  // namespace
}  // namespace shardseg::cli::skeletonize_command
