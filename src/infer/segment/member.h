#pragma once

#include "infer/store/boxes.h"
#include "infer/tiling/tiling.h"
#include "nn/file/model.h"
#include "nn/graph/network.h"

namespace shardseg::infer {

/// One model of an ensemble, and how it is to be run.
struct Member {
  const nn::Model* model = nullptr;
  nn::Network network;
  data::Preprocessing preprocessing;
  size_t image_of = 0;  // The first member with the same preprocessing, whose image this one shares.
  PredictMode mode = PredictMode::tiles;
  Int3 patch{};
  double overlap = 0;
  bool sees_everything = false;  // Exact mode must run the whole volume at once.
  std::vector<Flips> mirrors;
  Flips mirrored_axes{};
  /// So many members in a row are one model, each with one mirror image. Only an uncertainty needs them
  /// apart.
  int64_t passes = 1;
  /// What each output becomes, for each of the eight ways to mirror. Empty if none is swapped.
  std::vector<int32_t> partners;

  /// Blending, mirroring and resampling are linear, and so is the head. Where it has fewer inputs than
  /// outputs, those are blended and the head comes last: memory then stops growing with the classes.
  bool defers_head() const {
    const int64_t inputs = network.linear_head_inputs();
    return partners.empty() && inputs > 0 && pad_channels(inputs) < pad_channels(model->outputs());
  }
  int64_t field_channels() const {
    return pad_channels(defers_head() ? network.linear_head_inputs() : model->outputs());
  }
};

/// All outputs but a softmax's background.
inline size_t foreground_outputs(const nn::Model& model) {
  return model.labels.instances ? 1 : model.outputs() - (model.output == LossKind::softmax ? 1 : 0);
}

/// The channels that a segmentation keeps beside its classes: any probabilities, and then any uncertainty.
struct KeptChannels {
  KeptChannels(const nn::Model& model, const PredictConfig& predict)
      : probabilities(predict.probabilities || model.labels.instances ? model.outputs() : 0),
        uncertainty(predict.uncertainty) {}

  int64_t count() const { return probabilities + (uncertainty ? 1 : 0); }

  int64_t probabilities;
  bool uncertainty;
};

/// Whether results pass through objects on their way to the files.
inline bool finds_objects(const nn::Model& model, const PredictConfig& predict) {
  return model.labels.instances || predict.objects || predict.min_size > 1;
}
/// Whether the files hold ids, and come with a table.
inline bool writes_ids(const nn::Model& model, const PredictConfig& predict) {
  return model.labels.instances || predict.objects;
}

/// The mean of what the models have fitted.
nn::Decoding decoding_of(const std::vector<Member>& members);

/// Where nothing is predicted.
inline float outside_probability(const nn::Model& model, int64_t output) {
  return output == 0 && model.output == LossKind::softmax ? 1 : 0;
}

/// The classes of which only the largest component is kept: as `predict` asks, or else those that all models
/// bring.
std::vector<int> classes_kept_whole(const std::vector<Member>& members, const PredictConfig& predict);

/// One case on the grid of each model.
using CaseGrids = std::vector<data::CaseGrid>;

/// Throws InputError unless the models turn and crop the case alike.
std::vector<Tiling> tilings_of(const std::vector<Member>& members, const CaseGrids& grids);

/// Settles the mode, which all models share. Throws InputError if they and the settings don't go together.
std::vector<Member> make_members(const std::vector<const nn::Model*>& models, const Config& config);

}  // namespace shardseg::infer
