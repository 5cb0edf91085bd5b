#include "nn/file/outputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/ops/instance_outputs.h"

namespace shardseg::nn {

std::vector<std::vector<int>> output_classes(const data::LabelSet& labels, LossKind kind) {
  std::vector<std::vector<int>> outputs;
  if (labels.instances) {
    outputs.assign(kernels::instance::kOutputs, {1});
  } else if (kind == LossKind::softmax) {
    for (int c = 0; c < labels.classes(); ++c) outputs.push_back({c});
  } else {
    for (const data::Region& region : labels.foreground()) outputs.push_back(region.classes);
  }
  return outputs;
}

int64_t output_count(const data::LabelSet& labels, LossKind kind) {
  return static_cast<int64_t>(output_classes(labels, kind).size());
}

std::vector<double> automatic_class_weights(const data::LabelSet& labels, LossKind kind,
                                            const std::vector<int64_t>& class_voxels) {
  std::vector<double> weights;
  for (const std::vector<int>& members : output_classes(labels, kind)) {
    int64_t voxels = 0;
    for (const int member : members) voxels += class_voxels[member];
    weights.push_back(voxels > 0 ? 1 / std::sqrt(static_cast<double>(voxels)) : 0);
  }
  const double mean =
      std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(weights.size());
  for (double& weight : weights) weight = weight > 0 ? weight / mean : 1;
  return weights;
}

std::vector<double> inverse_class_weights(const data::LabelSet& labels, LossKind kind,
                                          const std::vector<int64_t>& class_voxels) {
  std::vector<double> weights(output_count(labels, kind), 1);
  const auto background = static_cast<double>(class_voxels[0]);
  const double foreground = std::accumulate(class_voxels.begin() + 1, class_voxels.end(), 0.0);
  if (kind != LossKind::softmax || background == 0 || foreground == 0) return weights;
  std::ranges::fill(weights, 1 + background / foreground);
  weights[0] = 1 + foreground / background;
  return weights;
}

std::vector<float> prior_logits(const data::LabelSet& labels, LossKind kind,
                                const std::vector<int64_t>& class_voxels) {
  // A class that started rarer than this would take long to be predicted at all.
  constexpr double kRarest = 1e-3;
  const double all = std::accumulate(class_voxels.begin(), class_voxels.end(), 1.0);
  std::vector<float> logits;
  for (const std::vector<int>& members : output_classes(labels, kind)) {
    double share = 0;
    for (const int member : members) share += static_cast<double>(class_voxels[member]) / all;
    share = std::clamp(share, kRarest, 1 - kRarest);
    logits.push_back(static_cast<float>(std::log(kind == LossKind::softmax ? share : share / (1 - share))));
  }
  return logits;
}

}  // namespace shardseg::nn
