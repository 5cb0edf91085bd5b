#include <cmath>

#include "cli/command.h"
#include "core/fail.h"
#include "core/log.h"
#include "dist/job/agree.h"
#include "infer/membranes/tools.h"
#include "io/fields.h"

namespace shardseg::cli::rescale_command {
namespace {

struct {
  std::string input;
  std::string out;
  std::string spacing;
  std::string from;
  std::string like;
  bool no_smoothing = false;
} arguments;

Double3 parse_spacing(const char* flag, const std::string& text) {
  const std::vector<std::string> words = io::split(text, ",");
  Double3 spacing{};
  for (size_t a = 0; a < 3; ++a) {
    if (words.size() == 1 || words.size() == 3)
      spacing[a] = io::parse_number(io::trimmed(words[a % words.size()]));
    if (!(spacing[a] > 0 && std::isfinite(spacing[a])))
      refuse("{} {} is no spacing. Give one number above 0, or three as D,H,W.", flag, text);
  }
  return spacing;
}

Int3 rescale() {
  if (arguments.spacing.empty() == arguments.like.empty())
    refuse("Give either --spacing, for an image, or --like, for labels.");
  if (!arguments.like.empty()) {
    if (!arguments.from.empty() || arguments.no_smoothing)
      refuse("--from and --no-smoothing have no effect with --like. Leave them out.");
    return infer::rescale_labels(arguments.input, arguments.out, arguments.like);
  }
  infer::Rescaling rescaling{parse_spacing("--spacing", arguments.spacing), {}, !arguments.no_smoothing};
  if (!arguments.from.empty()) rescaling.from = parse_spacing("--from", arguments.from);
  return infer::rescale_image(arguments.input, arguments.out, rescaling);
}

int run(const Group& world) {
  dist::agree(world, [&] {
    if (world.is_root())
      print_result(fmt::format("Wrote {}, of shape {}.", arguments.out, to_string(rescale())));
  });
  return 0;
}

const Registration registration(
    {"rescale",
     "Match a pixel size by Fourier cropping, or take labels back",
     "shardseg rescale --input tomogram.mrc --spacing 10 --out matched.mrc",
     {{"--input", &arguments.input, "An image, or with --like labels", true, "VOLUME"},
      {"--out", &arguments.out, "A new volume, whose ending picks the format", true, "VOLUME"},
      {"--spacing", &arguments.spacing, "The pixel size to reach, in the input's unit", false, "X|D,H,W"},
      {"--from", &arguments.from, "The input's, in place of its header's", false, "X|D,H,W"},
      {"--no-smoothing", &arguments.no_smoothing, "Keep the highest frequencies whole"},
      {"--like", &arguments.like, "The image as it was, to whose grid the labels go", false, "VOLUME"}},
     run});

}  // namespace
}  // namespace shardseg::cli::rescale_command
