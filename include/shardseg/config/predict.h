#pragma once

namespace shardseg {

struct PredictConfig {
  double overlap = 0.5;
};

}  // namespace shardseg
