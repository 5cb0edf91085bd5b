#include "infer/segment/decoder.h"

#include <limits>

#include "infer/segment/device_table.h"
#include "kernels/kernel.h"

namespace shardseg::infer {
namespace {

/// Rows pass through several kernels, so they should stay in a cache.
constexpr int64_t kRowBytes = 2 << 20;
/// A store reads a piece's whole rows, also for one chunk of them.
constexpr int64_t kWidestPiece = 512;
constexpr float kUnreachable = std::numeric_limits<float>::max();

std::vector<float> threshold_table(const nn::Model& model, std::vector<double> given) {
  std::vector<float> table(model.outputs(), model.output == LossKind::softmax ? -kUnreachable : 0.5F);
  if (!given.empty()) {
    if (given.size() == 1) given = std::vector(foreground_outputs(model), given[0]);
    table[0] = kUnreachable;  // A softmax's background is what remains.
    std::copy_backward(given.begin(), given.end(), table.end());
  }
  table.resize(pad_channels(model.outputs()), kUnreachable);
  return table;
}

std::vector<int16_t> class_table(const nn::Model& model) {
  std::vector<int16_t> table;
  if (model.output == LossKind::softmax) {
    for (int c = 0; c < model.labels.classes(); ++c) table.push_back(static_cast<int16_t>(c));
  } else {
    for (const data::Region& region : model.labels.foreground())
      table.push_back(static_cast<int16_t>(region.paints));
  }
  return table;
}

}  // namespace

Decoder::Decoder(Device& device, const std::vector<Member>& members, const PredictConfig& predict)
    : device_(device),
      model_(*members[0].model),
      outputs_(members[0].model->outputs()),
      width_(pad_channels(outputs_)),
      softmax_(members[0].model->output == LossKind::softmax),
      regions_(!softmax_ && !members[0].model->labels.regions.empty()),
      thresholded_(!softmax_ || !predict.threshold.empty()),
      voxels_(kRowBytes / (width_ * int64_t{sizeof(float)})),
      thresholds_(upload_table(device, threshold_table(*members[0].model, predict.threshold))),
      class_of_(upload_table(device, class_table(*members[0].model))),
      features_(device.allocate(kRowBytes)),
      logits_(device.allocate(kRowBytes)),
      probabilities_(device.allocate(kRowBytes)),
      classes_(device.allocate(kStripeVoxels * sizeof(int16_t))) {
  for (const Member& member : members) {
    heads_.push_back({member.defers_head()
                          ? upload_table(device, member.network.linear_head_table(member.model->weights))
                          : nullptr,
                      member.field_channels()});
  }
}

const float* Decoder::scores_of(const std::vector<const Field*>& fields, const Box& box,
                                bool keeps_probabilities) {
  const Int3 voxels{1, 1, box.voxels()};
  const bool logits_decide = !thresholded_ && fields.size() == 1;
  for (size_t m = 0; m < fields.size(); ++m) {
    const Head& head = heads_[m];
    fields[m]->sample(box, as<float>(head.weights ? features_ : logits_));
    if (head.weights) {
      device_.launch(kernels::ApplyHead{{1, voxels, width_},
                                        as<float>(features_),
                                        head.inputs,
                                        as<float>(head.weights),
                                        as<float>(logits_)},
                     Stream::compute);
    }
    if (logits_decide && !keeps_probabilities) break;
    device_.launch(kernels::AddProbabilities{{1, voxels, kChannelMultiple},
                                             as<float>(logits_),
                                             as<float>(probabilities_),
                                             outputs_,
                                             width_,
                                             softmax_,
                                             m == 0,
                                             1.F / static_cast<float>(fields.size())},
                   Stream::compute);
  }
  return as<float>(logits_decide ? logits_ : probabilities_);
}

void Decoder::keep_probabilities(const Box& box, const uint8_t* wanted, BoxStore<float>& store) {
  const int64_t voxels = box.voxels();
  std::vector<float> rows(voxels * width_);
  device_.download(rows.data(), probabilities_.get(), rows.size() * sizeof(float));
  std::vector<float> planar(voxels * outputs_);
  for (int64_t c = 0; c < outputs_; ++c) {
    const float outside = outside_probability(model_, c);
    for (int64_t i = 0; i < voxels; ++i)
      planar[c * voxels + i] = wanted == nullptr || wanted[i] != 0 ? rows[i * width_ + c] : outside;
  }
  store.add(box, planar.data());
}

void Decoder::decode(const std::vector<const Field*>& fields, const Box& file_box, Wanted& wanted,
                     Segmentation& result) {
  const auto for_each_run = [](const Box& box, int64_t voxels, auto visit) {
    if (box.empty()) return;
    const Int3 size = box.size();
    for_each_block(box, stripe_size({size[0], size[1], std::min({size[2], voxels, kWidestPiece})}, voxels),
                   visit);
  };
  for_each_run(file_box.intersect(wanted.region), kStripeVoxels, [&](const Box& stripe) {
    if (!wanted.any(stripe)) return;
    const std::vector<uint8_t> flags = wanted.flags(stripe);
    for_each_run(stripe, voxels_, [&](const Box& box) {
      const float* scores = scores_of(fields, box, result.probabilities.has_value());
      device_.launch(kernels::ChooseClass{{1, {1, 1, box.voxels()}, kChannelMultiple},
                                          scores,
                                          width_,
                                          as<float>(thresholds_),
                                          as<int16_t>(class_of_),
                                          regions_,
                                          as<int16_t>(classes_) + offset_in(stripe, box.low)},
                     Stream::compute);
      if (result.probabilities)
        keep_probabilities(box, flags.empty() ? nullptr : &flags[offset_in(stripe, box.low)],
                           *result.probabilities);
    });
    std::vector<int16_t> classes(stripe.voxels());
    device_.download(classes.data(), classes_.get(), classes.size() * sizeof(int16_t));
    for (size_t i = 0; i < flags.size(); ++i) classes[i] = flags[i] != 0 ? classes[i] : int16_t{0};
    for (int16_t& number : classes) {
      if (number != kernels::ChooseClass::kNotFinite) continue;
      ++result.not_finite;
      number = 0;
    }
    result.labels.classes.add(stripe, classes.data());
  });
}

}  // namespace shardseg::infer
