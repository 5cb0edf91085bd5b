#include "infer/segment/member.h"

#include <numeric>

#include "core/fail.h"
#include "core/log.h"
#include "kernels/ops/instance_outputs.h"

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

std::vector<int32_t> partners_of(const nn::Model& model, const data::Preprocessing& preprocessing) {
  const int first = model.output == LossKind::softmax ? 0 : 1;
  const std::vector<int> sides = preprocessing.mirror_partners(model.labels.classes());
  if (sides.empty() && !model.labels.instances) return {};
  if (std::ssize(sides) - first > model.outputs())
    refuse("The model's preprocessing swaps classes that have no outputs. Copy or export the model again.");
  std::vector<int32_t> table(8 * model.outputs());
  for_each_voxel(Box::of_size({2, 2, 2}), [&](const Int3& flipped) {
    int32_t* row = &table[number_of({flipped[0] == 1, flipped[1] == 1, flipped[2] == 1}) * model.outputs()];
    std::iota(row, row + model.outputs(), 0);
    // Two flips only turn a body around.
    for (size_t i = first; i < sides.size() && (flipped[0] + flipped[1] + flipped[2]) % 2 == 1; ++i)
      row[i - first] = sides[i] - first;
    for (int a = 0; a < 3 && model.labels.instances; ++a) {
      if (flipped[a] == 1)
        std::swap(row[kernels::instance::joined(a, false)], row[kernels::instance::joined(a, true)]);
    }
  });
  return table;
}

std::vector<Member> one_per_pass(const std::vector<Member>& models) {
  std::vector<Member> passes;
  std::vector<size_t> firsts;
  for (const Member& member : models) {
    firsts.push_back(passes.size());
    for (const Flips& flips : member.mirrors) {
      Member& pass = passes.emplace_back(member);
      pass.mirrors = {flips};
      pass.passes = std::ssize(member.mirrors);
      pass.image_of = firsts[member.image_of];
    }
  }
  if (passes.size() < 2)
    refuse(
        "--uncertainty is the variance among several passes. Add --mirror, or give more than one --model.");
  return passes;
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
  member.mirrored_axes = member.mirrors.back();
  if (member.mirrors.size() > 1) member.partners = partners_of(model, member.preprocessing);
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
         a.labels.instances == b.labels.instances &&
         std::equal(a.labels.regions.begin(), a.labels.regions.end(), b.labels.regions.begin(),
                    b.labels.regions.end(), same_region);
}

}  // namespace

std::vector<int> classes_kept_whole(const std::vector<Member>& members, const PredictConfig& predict) {
  if (predict.largest_component == LargestComponent::none || members[0].model->labels.instances) return {};
  std::vector<int> classes(members[0].model->labels.classes() - 1);
  std::iota(classes.begin(), classes.end(), 1);
  if (predict.largest_component != LargestComponent::automatic) return classes;
  for (const Member& member : members)
    std::erase_if(
        classes, [&](int number) { return !std::ranges::binary_search(member.model->in_one_piece, number); });
  return classes;
}

nn::Decoding decoding_of(const std::vector<Member>& members) {
  nn::Decoding sum{0, 0};
  int64_t models = 0;
  for (size_t m = 0; m < members.size(); m += members[m].passes, ++models) {
    sum.merge_threshold += members[m].model->decoding.merge_threshold;
    sum.min_size += members[m].model->decoding.min_size;
  }
  return {sum.merge_threshold / static_cast<double>(models), sum.min_size / models};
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
                                       member.preprocessing.conventions.windows, member.mirrored_axes[a]);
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
    // Exact mode's last bits follow its blocks, and one of them can renumber every object.
    const bool exact = !asks_for_tiles && !models[0]->labels.instances &&
                       std::all_of(members.begin(), members.end(), suits_exact_mode);
    mode = exact ? PredictMode::exact : PredictMode::tiles;
  }
  const bool local =
      std::all_of(members.begin(), members.end(), [](const Member& m) { return m.network.is_local(); });
  for (Member& member : members) {
    member.mode = mode;
    member.sees_everything = mode == PredictMode::exact && !local;
    if (mode == PredictMode::tiles) check_tile(member);
  }
  return config.predict.uncertainty ? one_per_pass(members) : members;
}

}  // namespace shardseg::infer
