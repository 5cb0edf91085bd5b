#include <map>
#include <set>

#include "core/random.h"
#include "infer/metrics/overlaps.h"
#include "report/painting.h"
#include "report/plane_sampler.h"
#include "report/slices.h"

namespace shardseg::report {
namespace {

/// Thin objects and the seams between them need a pixel for each voxel.
constexpr int64_t kObjectsSide = 1024;
constexpr int64_t kObjectPlanesTried = 9;

/// For each object, the one on the other side that it shares the most voxels with, in the whole volume.
class Partners {
 public:
  explicit Partners(const infer::Overlaps& overlaps) {
    for (const auto& [truth, predicted, voxels] : overlaps) {
      if (truth == 0 || predicted == 0) continue;
      of_truth_[truth] = std::max(of_truth_[truth], {voxels, predicted});
      of_predicted_[predicted] = std::max(of_predicted_[predicted], {voxels, truth});
    }
  }

  int64_t of_truth(int64_t id) const { return of_truth_.contains(id) ? of_truth_.at(id).second : 0; }
  int64_t of_predicted(int64_t id) const {
    return of_predicted_.contains(id) ? of_predicted_.at(id).second : 0;
  }

 private:
  std::map<int64_t, std::pair<int64_t, int64_t>> of_truth_;
  std::map<int64_t, std::pair<int64_t, int64_t>> of_predicted_;
};

/// Bright and saturated, whatever the id.
io::Colour colour_of_id(int64_t id, std::string_view side) {
  const Random random = Random(id).fork(side);
  io::Colour colour{};
  const int64_t strongest = random.below(0, 3);
  const int64_t weakest = (strongest + 1 + random.below(1, 2)) % 3;
  colour.fill(static_cast<uint8_t>(random.below(2, 256)));
  colour[strongest] = 255;
  colour[weakest] = static_cast<uint8_t>(random.below(3, 96));
  return colour;
}

int64_t plane_with_most_objects(io::VolumeReader& truth, const PlaneSampler& sampler) {
  const int64_t depth = truth.info().shape[0];
  const int64_t tries = std::min(depth, kObjectPlanesTried);
  std::pair<size_t, int64_t> best;
  for (int64_t i = 0; i < tries; ++i) {
    const int64_t plane = (2 * i + 1) * depth / (2 * tries);
    const std::vector<int64_t> ids = sampler.read_ids(truth, plane);
    best = std::max(best, {std::set(ids.begin(), ids.end()).size(), plane});
  }
  return best.second;
}

std::optional<io::Colour> error_colour(int64_t truth, int64_t predicted, const Partners& partners) {
  if (truth == 0) return predicted == 0 ? std::nullopt : std::optional(kSpuriousColour);
  if (predicted == 0) return kMissedColour;
  if (partners.of_predicted(predicted) != truth) return kMergedColour;
  return partners.of_truth(truth) == predicted ? std::nullopt : std::optional(kConfusedColour);
}

}  // namespace

Slices draw_objects(io::VolumeReader& image, io::VolumeReader& truth_file, io::VolumeReader& prediction_file,
                    std::optional<int64_t> ignored) {
  const Partners partners(
      infer::count_overlaps(infer::PredictedIds::in(prediction_file), truth_file, {ignored}));
  const PlaneSampler sampler(image.info(), kObjectsSide);
  const int64_t plane = plane_with_most_objects(truth_file, sampler);
  const io::Picture grey = to_grey(sampler.read(image, plane), sampler.width(), sampler.height());
  const std::vector<int64_t> truth = sampler.read_ids(truth_file, plane);
  const std::vector<int64_t> predicted = sampler.read_ids(prediction_file, plane);
  Slices slices{plane, image.info().shape[0], grey, grey, grey, grey};
  for (int64_t i = 0; i < std::ssize(truth); ++i) {
    const auto strength = [&](const std::vector<int64_t>& ids) {
      return is_outline(ids, grey, i, 1) ? 100 : 35;
    };
    const bool is_known = truth[i] != ignored;
    if (!is_known) hatch(slices.truth, i);
    if (is_known && truth[i] != 0)
      tint(slices.truth.pixels[i], colour_of_id(truth[i], "truth"), strength(truth));
    if (predicted[i] != 0) {
      const int64_t partner = partners.of_predicted(predicted[i]);
      const bool stands_for_it = partners.of_truth(partner) == predicted[i];
      tint(slices.prediction.pixels[i],
           stands_for_it ? colour_of_id(partner, "truth") : colour_of_id(predicted[i], "own"),
           strength(predicted));
    }
    tint(slices.errors.pixels[i], {}, 45);
    if (const auto colour = error_colour(truth[i], predicted[i], partners); colour && is_known)
      tint(slices.errors.pixels[i], *colour, 75);
  }
  return slices;
}

}  // namespace shardseg::report
