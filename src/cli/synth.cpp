#include "data/synth/synth.h"

#include "cli/command.h"
#include "core/log.h"
#include "core/text.h"

namespace shardseg::cli::synth_command {
namespace {

data::SynthOptions options{.ending = "auto"};
std::optional<int64_t> cases;
std::optional<int64_t> classes;
std::string out;

int run(const Group& world) {
  const data::SynthOptions usual = data::SynthOptions::of_kind(options.kind);
  options.cases = cases.value_or(usual.cases);
  options.classes = classes.value_or(usual.classes);
  if (options.ending == "auto") options.ending = usual.ending;
  if (!options.ending.starts_with(".")) options.ending.insert(0, ".");
  data::synthesize(options, out, world);
  print_result(fmt::format("Wrote {} cases to {}. Train on them with:\n  shardseg train --data {} --out RUN",
                           options.cases, out, shell_word(out)));
  return 0;
}

const Registration registration({
    "synth",
    "Make a labelled data set of shapes or fractals",
    "shardseg synth --kind fractal --size 32 --cases 200 --out fractals",
    {{"--kind", &options.kind, "shapes (the default), fractal or scaffold", false, "KIND"},
     {"--size", &options.size, "Voxels along each side; default 32", false, "N"},
     {"--cases", &cases, "Number of volumes; default 20, or 240 of scaffold", false, "N"},
     {"--classes", &classes, "Foreground classes; default 3, or 5 of scaffold", false, "N"},
     {"--seed", &options.seed, "The same seed gives the same data; default 0", false, "N"},
     {"--ending", &options.ending, "Picks the file format; default .nii.gz, or .npy for scaffold", false,
      "ENDING"},
     {"--out", &out, "A new or empty folder", true, "DATASET"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli::synth_command
