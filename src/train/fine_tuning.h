#pragma once

#include "nn/file/model.h"
#include "nn/graph/network.h"

namespace shardseg::training {

/// What `model.init` names.
class StartingPoint {
 public:
  StartingPoint() = default;
  /// Reads the file, and fills in what `config` leaves open: the network that the file describes or its
  /// tensors imply, and for a described model its patch. Throws InputError.
  explicit StartingPoint(Config& config);

  bool given() const { return !path_.empty(); }
  /// Empty unless the file describes a model.
  const std::string& preprocessing() const { return preprocessing_; }

  /// `weights`, replaced by the file's where name and shape agree. Says which were kept.
  nn::Weights take_weights(const nn::Network& network, nn::Weights weights);

 private:
  std::string path_;
  std::string preprocessing_;
  nn::Weights tensors_;
};

}  // namespace shardseg::training
