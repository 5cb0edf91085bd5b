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
  if (model.labels.instances) {
    table = {given.empty() ? 0.5F : static_cast<float>(given[0])};
  } else if (!given.empty()) {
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

/// The output of instances that says on the file's grid what `output` says on the network's.
int64_t along_file_axes(const data::CaseGrid& grid, int64_t output) {
  for (int a = 0; a < 3; ++a) {
    for (const bool forwards : {false, true}) {
      if (output == kernels::instance::joined(a, forwards))
        return kernels::instance::joined(static_cast<int>(grid.axes[a]), forwards != grid.flipped[a]);
    }
  }
  return output;
}

}  // namespace

Decoder::Decoder(Device& device, const std::vector<Member>& members, const PredictConfig& predict)
    : device_(device),
      members_(members),
      model_(*members[0].model),
      kept_(model_, predict),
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
  for (size_t m = 0; m < members.size(); m += members[m].passes) ++models_;
  for (Memory* rows : {&pass_, &means_, &squares_}) {
    if (kept_.uncertainty) *rows = device.allocate(kRowBytes);
  }
}

void Decoder::sample_logits(const Field& field, size_t member, const Box& box, float* logits) {
  const Head& head = heads_[member];
  if (!head.weights) return field.sample(box, logits);
  field.sample(box, as<float>(features_));
  device_.launch(kernels::ApplyHead{{1, {1, 1, box.voxels()}, width_},
                                    as<float>(features_),
                                    head.inputs,
                                    as<float>(head.weights),
                                    logits},
                 Stream::compute);
}

void Decoder::average_passes(const std::vector<const Field*>& fields, size_t first, const Box& box) {
  const kernels::Domain rows{1, {1, 1, box.voxels()}, width_};
  const int64_t passes = members_[first].passes;
  auto* pass = as<float>(pass_);
  auto* probabilities = as<float>(features_);
  for (size_t m = first; m < first + passes; ++m) {
    sample_logits(*fields[m], m, box, pass);
    device_.launch(kernels::AddMoments{rows, pass, as<float>(logits_), nullptr, m == first,
                                       1.F / static_cast<float>(passes)},
                   Stream::compute);
    device_.launch(
        kernels::AddProbabilities{
            {1, rows.size, kChannelMultiple}, pass, probabilities, outputs_, width_, softmax_},
        Stream::compute);
    device_.launch(kernels::AddMoments{rows, probabilities, as<float>(means_), as<float>(squares_), m == 0,
                                       1.F / static_cast<float>(fields.size())},
                   Stream::compute);
  }
}

const float* Decoder::scores_of(const std::vector<const Field*>& fields, const Box& box) {
  const bool logits_decide = !thresholded_ && models_ == 1;
  for (size_t m = 0; m < fields.size(); m += members_[m].passes) {
    kept_.uncertainty ? average_passes(fields, m, box)
                      : sample_logits(*fields[m], m, box, as<float>(logits_));
    if (logits_decide && kept_.probabilities == 0) break;
    device_.launch(kernels::AddProbabilities{{1, {1, 1, box.voxels()}, kChannelMultiple},
                                             as<float>(logits_),
                                             as<float>(probabilities_),
                                             outputs_,
                                             width_,
                                             softmax_,
                                             m == 0,
                                             1.F / static_cast<float>(models_)},
                   Stream::compute);
  }
  return as<float>(logits_decide ? logits_ : probabilities_);
}

std::vector<float> Decoder::download_rows(const Memory& rows, const Box& box) const {
  std::vector<float> values(box.voxels() * width_);
  device_.download(values.data(), rows.get(), values.size() * sizeof(float));
  return values;
}

void Decoder::keep_channels(const data::CaseGrid& grid, const Box& box, const uint8_t* wanted,
                            BoxStore<float>& store) {
  const int64_t voxels = box.voxels();
  std::vector<float> planar(voxels * kept_.count());
  const auto is_wanted = [&](int64_t i) { return wanted == nullptr || wanted[i] != 0; };
  if (kept_.probabilities > 0) {
    const std::vector<float> rows = download_rows(probabilities_, box);
    for (int64_t c = 0; c < outputs_; ++c) {
      const float outside = outside_probability(model_, c);
      float* to = &planar[(model_.labels.instances ? along_file_axes(grid, c) : c) * voxels];
      for (int64_t i = 0; i < voxels; ++i) to[i] = is_wanted(i) ? rows[i * width_ + c] : outside;
    }
  }
  if (kept_.uncertainty) {
    const std::vector<float> means = download_rows(means_, box);
    const std::vector<float> squares = download_rows(squares_, box);
    const auto passes = static_cast<float>(members_.size());
    float* largest = &planar[kept_.probabilities * voxels];
    for (int64_t i = 0; i < voxels; ++i) {
      for (int64_t at = i * width_; is_wanted(i) && at < i * width_ + outputs_; ++at)
        largest[i] = std::max(largest[i], (squares[at] - means[at] * means[at]) * passes / (passes - 1));
    }
  }
  store.add(box, planar.data());
}

void Decoder::decode(const std::vector<const Field*>& fields, const data::CaseGrid& grid, const Box& file_box,
                     Wanted& wanted, Segmentation& result) {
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
      const float* scores = scores_of(fields, box);
      device_.launch(kernels::ChooseClass{{1, {1, 1, box.voxels()}, kChannelMultiple},
                                          scores,
                                          width_,
                                          as<float>(thresholds_),
                                          as<int16_t>(class_of_),
                                          regions_,
                                          as<int16_t>(classes_) + offset_in(stripe, box.low)},
                     Stream::compute);
      if (result.probabilities)
        keep_channels(grid, box, flags.empty() ? nullptr : &flags[offset_in(stripe, box.low)],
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
