#pragma once

#include "infer/segment/field.h"
#include "infer/segment/member.h"
#include "infer/segment/segmentation.h"
#include "infer/segment/wanted.h"

namespace shardseg::infer {

/// Turns the models' fields into labels and probabilities on the file's grid, a small box at a time.
class Decoder {
 public:
  /// At most, on host and device together.
  static constexpr size_t kBytes = size_t{16} << 20;
  static constexpr size_t kUncertaintyBytes = size_t{12} << 20;

  /// `members` come from `make_members` with the same settings.
  Decoder(Device& device, const std::vector<Member>& members, const PredictConfig& predict);

  /// `fields` has one per member, each complete in `file_box`.
  void decode(const std::vector<const Field*>& fields, const data::CaseGrid& grid, const Box& file_box,
              Wanted& wanted, Segmentation& result);

 private:
  /// Rows of probabilities, or of logits where those do as well.
  const float* scores_of(const std::vector<const Field*>& fields, const Box& box);
  void sample_logits(const Field& field, size_t member, const Box& box, float* logits);
  /// The mean of some members that are one model. Each also adds to the moments of the probabilities.
  void average_passes(const std::vector<const Field*>& fields, size_t first, const Box& box);
  std::vector<float> download_rows(const Memory& rows, const Box& box) const;
  /// `wanted` is null if all voxels are.
  void keep_channels(const data::CaseGrid& grid, const Box& box, const uint8_t* wanted,
                     BoxStore<float>& store);

  Device& device_;
  const std::vector<Member>& members_;
  const nn::Model& model_;
  KeptChannels kept_;
  int64_t models_ = 0;
  int64_t outputs_;
  int64_t width_;
  bool softmax_;
  bool regions_;
  bool thresholded_;
  int64_t voxels_;  // That the rows below hold.

  struct Head {
    Memory weights;  // Null unless it is deferred.
    int64_t inputs = 0;
  };
  std::vector<Head> heads_;
  Memory thresholds_;
  Memory class_of_;
  Memory features_;
  Memory logits_;
  Memory probabilities_;
  Memory classes_;
  // For an uncertainty.
  Memory pass_;
  Memory means_;
  Memory squares_;
};

}  // namespace shardseg::infer
