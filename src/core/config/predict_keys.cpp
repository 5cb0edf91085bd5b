#include "core/config/keys.h"

namespace shardseg {

void declare_keys(Keys& keys, PredictConfig& predict) {
  keys.number("predict.overlap", predict.overlap, {0, 0.9});
}

}  // namespace shardseg
