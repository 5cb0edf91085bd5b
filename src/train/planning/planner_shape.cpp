// Patch, strides and kernels, after nnU-Net's rules.

#include "train/planning/planner_shape.h"

#include <cmath>

#include "data/dataset/texture.h"
#include "nn/file/outputs.h"
#include "nn/graph/network.h"
#include "nn/models/model_config.h"

namespace shardseg::training {
namespace {

constexpr int64_t kSmallestMap = 4;  // No axis is halved below this.
constexpr double kThickRatio = 3;
constexpr std::array<int64_t, 4> kResEncBlocks{1, 3, 4, 6};

/// The largest box within `voxels` that is a cube in space, as far as the median case allows.
Int3 widest_view(const data::Fingerprint& data, double voxels) {
  const auto view = [&](double length) {
    return per_axis([&](int a) {
      return static_cast<int64_t>(std::clamp<double>(length / data.spacing[a], 1, data.median_shape[a]));
    });
  };
  double fits = 0;
  double too_long = 0;
  for (int a = 0; a < 3; ++a)
    too_long = std::max(too_long, 2 * data.spacing[a] * static_cast<double>(data.median_shape[a]));
  for (int step = 0; step < 64; ++step) {
    const double length = (fits + too_long) / 2;
    (static_cast<double>(product(view(length))) <= voxels ? fits : too_long) = length;
  }
  return view(fits);
}

/// One slice of thick ones, if the budget is too small to learn from their neighbours.
Int3 planned_view(const Config& config, data::Fingerprint data, const ShapeBudget& budget) {
  std::optional<int> across = slice_axis(data);
  if (data.labels.instances) across.reset();  // One slice cannot show whether an object goes on in the next.
  if (const auto flat = std::ranges::find(data.median_shape, 1); flat != data.median_shape.end())
    across = flat - data.median_shape.begin();
  const bool open = plans_network(config) && config.model.strides.empty() && config.model.kernels.empty();
  if (!across || budget.plane_voxels == 0 || !open) return widest_view(data, budget.patch_voxels);
  data.median_shape[*across] = 1;
  return widest_view(data, std::min(budget.plane_voxels, budget.patch_voxels));
}

void take_preset(Config& config) {
  ModelConfig& model = config.model;
  if (!config.is_given("model.block")) model.block = BlockKind::residual;
  if (!config.is_given("model.norm")) model.norm = NormKind::instance;
  for (size_t level = model.blocks.empty() ? 0 : SIZE_MAX; level < model.widths.size(); ++level)
    model.blocks.push_back(kResEncBlocks[std::min(level, kResEncBlocks.size() - 1)]);
}

/// Of the axes that are longer than `size`.
double finest_spacing(const Double3& spacing, const Int3& sizes, int64_t size) {
  double finest = INFINITY;
  for (int a = 0; a < 3; ++a) finest = sizes[a] > size ? std::min(finest, spacing[a]) : finest;
  return finest;
}

/// Halves the finest axes first, so that the coarse levels become isotropic.
std::vector<Int3> plan_strides(Int3 sizes, Double3 spacing, bool sizes_fixed, size_t most_levels) {
  std::vector<Int3> strides{{1, 1, 1}};
  while (strides.size() < most_levels) {
    const Int3 halvable = per_axis([&](int a) { return sizes_fixed && sizes[a] % 2 != 0 ? 0 : sizes[a]; });
    const double finest = finest_spacing(spacing, halvable, 2 * kSmallestMap - 1);
    const Int3 stride =
        per_axis([&](int a) { return halvable[a] >= 2 * kSmallestMap && spacing[a] < 2 * finest ? 2 : 1; });
    if (product(stride) == 1) break;
    strides.push_back(stride);
    for (int a = 0; a < 3; ++a) {
      sizes[a] = ceil_div(sizes[a], stride[a]);
      spacing[a] *= static_cast<double>(stride[a]);
    }
  }
  return strides;
}

/// A kernel reaches across thick slices only from the level where the other axes have caught up.
std::vector<Int3> plan_kernels(const std::vector<Int3>& strides, const Int3& patch, Double3 spacing) {
  std::vector<Int3> kernels;
  Int3 kernel{1, 1, 1};
  for (const Int3& stride : strides) {
    for (int a = 0; a < 3; ++a) spacing[a] *= static_cast<double>(stride[a]);
    for (int a = 0; a < 3; ++a) {
      const bool caught_up = spacing[a] < 2 * finest_spacing(spacing, patch, 1) || stride[a] > 1;
      if (patch[a] > 1 && caught_up) kernel[a] = 3;
    }
    kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace

std::optional<int> slice_axis(const data::Fingerprint& data) {
  return data::thick_axis_of(data.spacing, kThickRatio);
}

void plan_shape(Config& config, const data::Fingerprint& data, const ShapeBudget& budget) {
  ModelConfig& model = config.model;
  const bool patch_fixed = config.data.patch != Int3{};
  const Int3 view = patch_fixed ? config.data.patch : planned_view(config, data, budget);
  nn::take_block_defaults(config);
  if (plans_network(config)) {
    // Any list that was given fixes the number of levels.
    const size_t levels = std::max({model.kernels.size(), model.blocks.size(), model.expansions.size(),
                                    model.decoder_blocks.empty() ? 0 : model.decoder_blocks.size() + 1});
    if (model.strides.empty()) {
      model.strides = plan_strides(view, data.spacing, patch_fixed, levels > 0 ? levels : budget.levels);
      if (levels > 0) model.strides.resize(levels, {1, 1, 1});
    }
    if (model.kernels.empty()) model.kernels = plan_kernels(model.strides, view, data.spacing);
    for (int64_t width = budget.first_width; model.widths.size() < model.strides.size();
         width = std::min(2 * width, budget.widest)) {
      model.widths.push_back(round_up(width, model.norm == NormKind::group ? model.groups : 1));
    }
  }
  if (model.preset != Preset::none) take_preset(config);
  nn::complete(model);
  const nn::Network network =
      nn::build_network(model, data.channels, nn::output_count(data.labels, config.loss.kind));
  if (!patch_fixed) {
    const Int3& stride = network.total_stride;
    config.data.patch = per_axis([&](int a) {
      // Up where that covers the median case, and else to the nearest.
      const int64_t size = view[a] == data.median_shape[a] ? view[a] : view[a] - stride[a] / 2;
      return round_up(std::max(size, network.smallest_patch()[a]), stride[a]);
    });
  }
  network.check_patch(config.data.patch);
}

}  // namespace shardseg::training
