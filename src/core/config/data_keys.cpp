#include "core/config/keys.h"

namespace shardseg {

void declare_keys(Keys& keys, DataConfig& data) {
  keys.triple("data.patch", data.patch, {1, 1 << 16}).or_auto(data.patch);
  keys.integer("data.batch", data.batch, {1, 1 << 20});
}

}  // namespace shardseg
