#include "infer/segment/member.h"

#include <numeric>

#include "core/fail.h"
#include "core/log.h"

namespace shardseg::infer {
namespace {

/// A network that sees further than its patch has only ever met padding out there, and may rely on it.
/// One that came with windows of its own keeps them.
bool suits_exact_mode(const Member& member) {
  if (member.preprocessing.conventions.windows != data::Windows::spread) return false;
  bool fits = member.network.is_local();
  for (int a = 0; a < 3; ++a) fits = fits && 2 * member.network.reach()[a] + 1 <= member.model->patch[a];
  return fits;
}

std::vector<Flips> mirrors_of(const PredictConfig& predict, const data::Preprocessing& preprocessing) {
  Flips axes{};
  for (const int64_t axis : predict.mirror_axes) axes[axis] = true;
  if (predict.mirror && axes == Flips{}) axes = preprocessing.mirror;
  if (predict.mirror && axes == Flips{}) {
    axes = {true, true, true};
    warn(
        "This model was trained without mirroring, so mirroring it may swap left and right. Set "
        "predict.mirror_axes to choose the axes.");
  }
  std::vector<Flips> mirrors(1);
  for (int a = 0; a < 3; ++a) {
    for (size_t i = 0, count = mirrors.size(); axes[a] && i < count; ++i) {
      mirrors.push_back(mirrors[i]);
      mirrors.back()[a] = true;
    }
  }
  return mirrors;
}

Member member_of(const nn::Model& model, const Config& config) {
  Member member{&model, model.build(), data::Preprocessing::from_json(model.preprocessing)};
  if (member.preprocessing.channels.empty()) member.preprocessing.channels.resize(model.channels);
  data::Conventions& conventions = member.preprocessing.conventions;
  if (config.is_given("data.max_resampling")) {
    member.preprocessing.max_resampling = config.data.max_resampling;
    conventions.max_shrinking = 1;
  }
  if (config.is_given("predict.overlap") || config.predict.overlap != PredictConfig().overlap)
    conventions.overlap.reset();
  member.patch = config.predict.patch == Int3{} ? model.patch : config.predict.patch;
  member.overlap = conventions.overlap.value_or(config.predict.overlap);
  member.mirrors = mirrors_of(config.predict, member.preprocessing);
  if (member.mirrors.size() == 1) return member;
  const int first = model.output == LossKind::softmax ? 0 : 1;
  const std::vector<int> partners = member.preprocessing.mirror_partners(model.labels.classes());
  for (size_t i = first; i < partners.size(); ++i) member.partners.push_back(partners[i] - first);
  if (std::ssize(member.partners) > model.outputs())
    refuse("The model's preprocessing swaps classes that have no outputs. Copy or export the model again.");
  return member;
}

void check_tile(const Member& member) {
  const Int3 least = member.network.smallest_patch();
  for (int a = 0; a < 3; ++a) {
    if (member.patch[a] >= least[a] && member.patch[a] % member.network.total_stride[a] == 0) continue;
    refuse(
        "Tiles of {} don't suit this network. Set predict.patch to a multiple of its total stride, {}, from "
        "{} up.",
        to_string(member.patch), to_string(member.network.total_stride), to_string(least));
  }
}

void check_thresholds(const nn::Model& model, const std::vector<double>& thresholds) {
  const size_t labels = foreground_outputs(model);
  if (thresholds.size() <= 1 || thresholds.size() == labels) return;
  refuse("predict.threshold lists {} values, and the model has {} foreground labels. Give one, or one each.",
         thresholds.size(), labels);
}

bool predict_the_same(const nn::Model& a, const nn::Model& b) {
  const auto same_region = [](const data::Region& x, const data::Region& y) {
    return x.classes == y.classes && x.paints == y.paints;
  };
  return a.channels == b.channels && a.output == b.output && a.labels.values == b.labels.values &&
         std::equal(a.labels.regions.begin(), a.labels.regions.end(), b.labels.regions.begin(),
                    b.labels.regions.end(), same_region);
}

}  // namespace

std::vector<int> classes_kept_whole(const std::vector<Member>& members, const PredictConfig& predict) {
  if (predict.largest_component == LargestComponent::none) return {};
  std::vector<int> classes(members[0].model->labels.classes() - 1);
  std::iota(classes.begin(), classes.end(), 1);
  if (predict.largest_component != LargestComponent::automatic) return classes;
  for (const Member& member : members)
    std::erase_if(
        classes, [&](int number) { return !std::ranges::binary_search(member.model->in_one_piece, number); });
  return classes;
}

std::vector<Tiling> tilings_of(const std::vector<Member>& members, const CaseGrids& grids) {
  std::vector<Tiling> tilings;
  for (const Member& member : members) {
    const data::CaseGrid& grid = grids[tilings.size()];
    if (grid.content != grids[0].content || grid.axes != grids[0].axes || grid.flipped != grids[0].flipped) {
      refuse(
          "Models 1 and {} turn or crop a volume differently, so they cannot form an ensemble. Predict with "
          "each, and average their --probabilities.",
          tilings.size() + 1);
    }
    const auto along = [&](int a) {
      if (member.mode == PredictMode::tiles) {
        return AxisTiling::overlapping(grid, a, member.patch[a], member.overlap,
                                       member.preprocessing.conventions.windows, member.mirrors.back()[a]);
      }
      const int64_t reach = member.sees_everything ? INT64_MAX : member.network.reach()[a];
      return AxisTiling::exact(grid, a, member.network.total_stride[a], reach,
                               member.network.smallest_patch()[a]);
    };
    tilings.push_back({along(0), along(1), along(2)});
  }
  return tilings;
}

std::vector<Member> make_members(const std::vector<const nn::Model*>& models, const Config& config) {
  if (models.empty()) refuse("There is no model to predict with. Give at least one.");
  std::vector<Member> members;
  for (const nn::Model* model : models) {
    if (!predict_the_same(*models[0], *model)) {
      refuse("Models 1 and {} differ in their channels, labels or kind of output. Give models of one task.",
             members.size() + 1);
    }
    Member& added = members.emplace_back(member_of(*model, config));
    while (members[added.image_of].preprocessing.to_json() != added.preprocessing.to_json()) ++added.image_of;
  }

  check_thresholds(*models[0], config.predict.threshold);

  PredictMode mode = config.predict.mode;
  if (mode == PredictMode::automatic) {
    const bool asks_for_tiles =
        config.predict.patch != Int3{} || config.predict.overlap != PredictConfig().overlap;
    const bool exact = !asks_for_tiles && std::all_of(members.begin(), members.end(), suits_exact_mode);
    mode = exact ? PredictMode::exact : PredictMode::tiles;
  }
  const bool local =
      std::all_of(members.begin(), members.end(), [](const Member& m) { return m.network.is_local(); });
  for (Member& member : members) {
    member.mode = mode;
    member.sees_everything = mode == PredictMode::exact && !local;
    if (mode == PredictMode::tiles) check_tile(member);
  }
  return members;
}

}  // namespace shardseg::infer
