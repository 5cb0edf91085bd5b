// How coarse the network's grid may be, from the structures' sizes and what a patch can hold.

#include <cmath>

#include "core/fail.h"
#include "data/study/chooser.h"

namespace shardseg::data {
namespace {

constexpr std::array kShrinkFactors{1.5, 2.0, 3.0, 4.0, 6.0, 8.0};
/// Across so many voxels, resampling a structure costs about a hundredth of its Dice.
constexpr double kAmpleChord = 12;
constexpr double kLeastChord = 6;
/// Large objects make most of the mean chord, but each thin one counts as much in the scores.
constexpr double kChordsPerThinObject = 3;
constexpr double kScribbleChord = 3;
constexpr double kScribbledShare = 0.05;
// A class that extends over so many chords, or fills so little of its box, is many objects or a web.
constexpr double kScatteredChords = 12;
constexpr double kScatteredFill = 0.03;
constexpr double kContextChords = 3;
constexpr double kObjectContextChords = 1.5;  // A ball's diameter: telling objects apart is a local matter.

/// Across the axes that are not much coarser than the finest: slices say little of a structure's thickness.
double thinnest_chord(const std::vector<ClassShape>& shapes, const Double3& spacing) {
  const double finest = std::ranges::min(spacing);
  double thinnest = INFINITY;
  for (const ClassShape& shape : shapes) {
    for (int a = 0; a < 3; ++a) {
      const bool has_depth =
          shape.extent[a] > 1.5 * spacing[a] || std::ranges::max(shape.extent) < 1.5 * finest;
      if (spacing[a] < 2 * finest && shape.chord[a] > 0 && has_depth)
        thinnest = std::min(thinnest, shape.chord[a]);
    }
  }
  return std::isfinite(thinnest) ? thinnest : 0;
}

bool is_scattered(const ClassShape& shape) {
  return std::ranges::max(shape.extent) > kScatteredChords * std::ranges::max(shape.chord) ||
         shape.volume < kScatteredFill * shape.extent[0] * shape.extent[1] * shape.extent[2];
}

/// The length that holds all compact classes together, and a few times the thickness of scattered ones.
Double3 context_for(const std::vector<ClassShape>& shapes, bool instances) {
  Double3 context{};
  for (int a = 0; a < 3; ++a) {
    double low = 0;
    double high = 0;
    for (const ClassShape& shape : shapes) {
      if (instances || is_scattered(shape)) {
        context[a] = std::max(
            context[a], (instances ? kObjectContextChords : kContextChords) * std::ranges::max(shape.chord));
        continue;
      }
      low = std::min(low, shape.centre[a] - shape.extent[a] / 2);
      high = std::max(high, shape.centre[a] + shape.extent[a] / 2);
    }
    context[a] = std::max(context[a], high - low);
  }
  return context;
}

double labelled_share(const Study& study, const std::vector<const CaseSurvey*>& cases) {
  double labelled = 0;
  double all = 0;
  for (const CaseSurvey* found : cases) {
    all += static_cast<double>(product(found->shape));
    for (const LabelCount& count : found->labels)
      labelled += count.value == study.labels.ignore ? 0 : static_cast<double>(count.voxels);
  }
  return labelled / all;
}

/// The same data on a grid whose finest axes are `factor` times as coarse.
Fingerprint coarsened(Fingerprint data, double factor) {
  const double least = factor * std::ranges::min(data.spacing);
  for (int a = 0; a < 3; ++a) {
    // An axis is left alone where it would hardly change.
    const double own =
        least > 1.2 * data.spacing[a] && data.median_shape[a] > 1 ? least / data.spacing[a] : 1;
    data.spacing[a] *= own;
    data.context[a] /= own;
    data.median_shape[a] =
        std::max<int64_t>(std::llround(static_cast<double>(data.median_shape[a]) / own), 1);
  }
  return data;
}

/// A spacing that all cases share, or that none has, may be a placeholder.
double unexplained_zoom(const std::vector<const CaseSurvey*>& cases) {
  std::vector<double> widths;
  for (const CaseSurvey* found : cases) {
    if (found->geometry.spacing != cases[0]->geometry.spacing) return 1;
    widths.push_back(static_cast<double>(std::ranges::max(found->shape)));
  }
  return std::ranges::max(widths) / quantile(widths);
}

}  // namespace

void PreprocessingChooser::choose_shrink(const Outlook& outlook) const {
  Fingerprint& print = study.fingerprint;
  const double chord = thinnest_chord(study.shapes, print.spacing) / std::ranges::min(print.spacing);
  print.scribbled = chord > 0 && chord < kScribbleChord && labelled_share(study, cases) < kScribbledShare;
  const bool instances = study.labels.instances;
  print.scattered = instances || (!print.scribbled && std::ranges::all_of(study.shapes, is_scattered));
  print.unexplained_zoom = print.scattered ? 1 : unexplained_zoom(cases);
  print.context = context_for(study.shapes, instances);
  for (int a = 0; a < 3; ++a) print.context[a] /= print.spacing[a];
  data.shrink = chosen.shrink;
  if (!outlook.patch_for) return;

  Fingerprint fine = print;
  fine.median_shape = median_shape();
  fine.voxels = fine.cases * product(fine.median_shape);
  Fingerprint chosen_print = fine;
  const char* reason = nullptr;
  for (const double factor : kShrinkFactors) {
    const Int3 patch = outlook.patch_for(chosen_print);
    const bool covers = product(patch) >= product(chosen_print.median_shape);
    const bool too_near = !chosen_print.shows_context(patch);
    if (covers || (!too_near && !outlook.brief)) break;
    if (chord / factor / (instances ? kChordsPerThinObject : 1) <
        (too_near && outlook.brief ? kLeastChord : kAmpleChord))
      break;
    chosen_print = coarsened(fine, factor);
    reason = too_near ? "lets a patch see around the structures" : "saves time";
  }
  if (reason == nullptr) return;
  for (int a = 0; a < 3; ++a) {
    chosen.shrink[a] = std::round(100 * chosen_print.spacing[a] / print.spacing[a]) / 100;
    if (chosen.spacing) (*chosen.spacing)[a] *= chosen.shrink[a];
  }
  note(fmt::format("data.shrink [{:g}, {:g}, {:g}]: {}, and the thinnest is {:.0f} voxels across",
                   chosen.shrink[0], chosen.shrink[1], chosen.shrink[2], reason, chord));
  data.shrink = chosen.shrink;
  data.spacing = chosen.spacing.value_or(Double3{});
  print.spacing = chosen_print.spacing;
  print.context = chosen_print.context;
}

Int3 PreprocessingChooser::median_shape() const {
  std::array<std::vector<int64_t>, 3> sizes;
  for (const CaseSurvey& found : (study.whole ? *study.whole : study.survey).cases) {
    if (!found.errors.empty()) continue;
    const CaseGrid grid = upright(found);
    const std::optional<Double3> own = network_spacing(found.geometry, grid, chosen.unit);
    for (int a = 0; a < 3; ++a) {
      const double factor = own && chosen.spacing && grid.shape[a] > 1 ? (*own)[a] / (*chosen.spacing)[a] : 1;
      sizes[a].push_back(std::llround(std::clamp(static_cast<double>(grid.shape[a]) * factor, 1.0, 1e6)));
    }
  }
  return per_axis([&](int a) { return quantile(sizes[a]); });
}

}  // namespace shardseg::data
