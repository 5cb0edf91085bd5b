#pragma once

#include "data/labels.h"
#include "shardseg/config/loss.h"

namespace shardseg::nn {

/// The classes that each of the network's outputs stands for. Softmax has one output per class, and sigmoid
/// one per entry of `labels.foreground()`. All outputs of instances speak of parts of the objects.
std::vector<std::vector<int>> output_classes(const data::LabelSet& labels, LossKind kind);
int64_t output_count(const data::LabelSet& labels, LossKind kind);

/// Weights that lift rare outputs: the inverse square root of each one's share of the voxels, with mean 1.
std::vector<double> automatic_class_weights(const data::LabelSet& labels, LossKind kind,
                                            const std::vector<int64_t>& class_voxels);

/// The inverse of the background's share of the voxels, and for each other output that of the whole
/// foreground.
std::vector<double> inverse_class_weights(const data::LabelSet& labels, LossKind kind,
                                          const std::vector<int64_t>& class_voxels);

/// The logit of each output that a network should give before it has seen the image.
std::vector<float> prior_logits(const data::LabelSet& labels, LossKind kind,
                                const std::vector<int64_t>& class_voxels);

}  // namespace shardseg::nn
