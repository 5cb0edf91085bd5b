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

  /// `members` come from `make_members` with the same settings.
  Decoder(Device& device, const std::vector<Member>& members, const PredictConfig& predict);

  /// `fields` has one per member, each complete in `file_box`.
  void decode(const std::vector<const Field*>& fields, const Box& file_box, Wanted& wanted,
              Segmentation& result);

 private:
  /// Rows of probabilities, or of logits where those do as well.
  const float* scores_of(const std::vector<const Field*>& fields, const Box& box, bool keeps_probabilities);
  /// `wanted` is null if all voxels are.
  void keep_probabilities(const Box& box, const uint8_t* wanted, BoxStore<float>& store);

  Device& device_;
  const nn::Model& model_;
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
};

}  // namespace shardseg::infer
