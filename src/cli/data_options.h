#pragma once

#include "cli/command.h"
#include "core/fail.h"
#include "data/dataset/source.h"

namespace shardseg::cli {

/// The flags that say where the training data lies.
struct DataOptions {
  std::string dataset;
  std::vector<std::string> images;
  std::string label;

  Option data_option() { return {"--data", &dataset, "The data set's folder, or a data list", false, "DIR"}; }
  Option image_option() {
    return {"--image", &images, "One volume, in place of a data set; repeat it for channels", false,
            "VOLUME"};
  }
  Option label_option() { return {"--label", &label, "The labels of --image", false, "VOLUME"}; }

  data::Source source() const { return {dataset, {images.begin(), images.end()}, label}; }
  /// `name` is what the command calls the data set.
  data::Source required_source(const char* name = "--data") const {
    if (!source().given()) refuse("{} is required, or else --image and --label.", name);
    return source();
  }
};

}  // namespace shardseg::cli
