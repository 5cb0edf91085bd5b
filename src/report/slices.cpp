#include "report/slices.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.h"
#include "data/dataset/case_images.h"
#include "data/dataset/views.h"
#include "report/painting.h"
#include "report/plane_sampler.h"

namespace shardseg::report {
namespace {

constexpr int64_t kMostPlanesTried = 48;
constexpr int kUnlabelled = -1;

/// Turns the files' label values into structures, counted from 1. Later regions cover earlier ones.
class Legend {
 public:
  Legend(const std::vector<infer::Structure>& structures, std::optional<int64_t> ignore_label) {
    for (size_t s = 0; s < structures.size(); ++s) {
      for (const int64_t value : structures[s].values)
        known_[static_cast<float>(value)] = static_cast<int>(s) + 1;
    }
    if (ignore_label) known_[static_cast<float>(*ignore_label)] = kUnlabelled;
  }

  std::vector<int> translate(const std::vector<float>& values) const {
    std::vector<int> structures(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto found = std::isnan(values[i]) ? known_.end() : known_.find(std::rint(values[i]));
      if (found != known_.end()) structures[i] = found->second;
    }
    return structures;
  }

 private:
  std::map<float, int> known_;
};

/// The root of each area favours planes with several structures over one with a single large one.
double interest(const std::vector<int>& structures) {
  std::map<int, int64_t> areas;
  for (const int structure : structures) {
    if (structure > 0) ++areas[structure];
  }
  double sum = 0;
  for (const auto& area : areas) sum += std::sqrt(static_cast<double>(area.second));
  return sum;
}

std::optional<int64_t> choose_plane(io::VolumeReader& labels, const PlaneSampler& sampler,
                                    const Legend& legend) {
  const int64_t depth = labels.info().shape[0];
  const int64_t tries = std::min(depth, kMostPlanesTried);
  std::optional<int64_t> best;
  double most = 0;
  for (int64_t i = 0; i < tries; ++i) {
    const int64_t plane = (2 * i + 1) * depth / (2 * tries);
    const double found = interest(legend.translate(sampler.read(labels, plane)));
    if (found > most) best = plane;
    most = std::max(most, found);
  }
  return best;
}

/// A wash of colour with a solid outline. Unlabelled parts are hatched.
io::Picture overlay(io::Picture picture, const std::vector<int>& structures) {
  for (int64_t i = 0; i < std::ssize(structures); ++i) {
    if (structures[i] == kUnlabelled) hatch(picture, i);
    if (structures[i] > 0)
      tint(picture.pixels[i], io::class_colour(structures[i]),
           is_outline(structures, picture, i, 2) ? 100 : 50);
  }
  return picture;
}

io::Picture mark_errors(io::Picture picture, const std::vector<int>& truth,
                        const std::vector<int>& predicted) {
  for (size_t i = 0; i < truth.size(); ++i) {
    tint(picture.pixels[i], {}, 45);
    if (truth[i] == predicted[i] || truth[i] == kUnlabelled) continue;
    picture.pixels[i] = predicted[i] == 0 ? kMissedColour : truth[i] == 0 ? kSpuriousColour : kConfusedColour;
  }
  return picture;
}

}  // namespace

Slices draw_slices(const std::filesystem::path& image, const infer::CaseScores& scores,
                   const std::vector<infer::Structure>& structures, std::optional<int64_t> ignore_label,
                   const data::LabelSet& labels) {
  const auto image_reader = data::part_of(io::open_volume(image), scores.region, image);
  const auto truth_reader =
      data::CaseImages({scores.name, {image}, scores.truth, "", scores.region}).open_labels(labels);
  const auto prediction_reader = io::open_volume(scores.prediction);
  const Int3 shape = image_reader->info().shape;
  if (truth_reader->info().shape != shape || prediction_reader->info().shape != shape) {
    refuse("The image, truth and prediction of {} differ in shape. Validate the run again.", scores.name);
  }
  if (labels.instances)
    return draw_objects(*image_reader, *truth_reader, *prediction_reader, labels.ignored_id);
  const PlaneSampler sampler(image_reader->info());
  const Legend legend(structures, ignore_label);
  std::optional<int64_t> chosen = choose_plane(*truth_reader, sampler, legend);
  if (!chosen) chosen = choose_plane(*prediction_reader, sampler, legend);
  const int64_t plane = chosen.value_or(shape[0] / 2);
  const io::Picture grey = to_grey(sampler.read(*image_reader, plane), sampler.width(), sampler.height());
  const std::vector<int> truth = legend.translate(sampler.read(*truth_reader, plane));
  const std::vector<int> predicted = legend.translate(sampler.read(*prediction_reader, plane));
  return {plane,
          shape[0],
          grey,
          overlay(grey, truth),
          overlay(grey, predicted),
          mark_errors(grey, truth, predicted)};
}

io::Picture side_by_side(const Slices& slices) {
  constexpr int64_t kGap = 8;
  io::Picture row(3 * slices.image.width + 2 * kGap, slices.image.height, {255, 255, 255});
  int64_t left = 0;
  for (const io::Picture* panel : {&slices.image, &slices.truth, &slices.prediction}) {
    for (int64_t y = 0; y < panel->height; ++y) std::copy_n(&panel->at(0, y), panel->width, &row.at(left, y));
    left += panel->width + kGap;
  }
  return row;
}

}  // namespace shardseg::report
