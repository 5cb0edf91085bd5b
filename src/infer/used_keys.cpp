#include "infer/used_keys.h"

#include <algorithm>

#include "core/fail.h"

namespace shardseg::infer {
namespace {

/// One of `used` that ends in a dot stands for a whole section.
void require_used_keys(const Config& config, const char* command,
                       std::initializer_list<std::string_view> used, const char* remedy) {
  for (const std::string& key : config.given) {
    const auto covers = [&](std::string_view name) {
      return name.ends_with('.') ? key.starts_with(name) : key == name;
    };
    if (std::none_of(used.begin(), used.end(), covers))
      refuse("{} has no effect on {}. {}", key, command, remedy);
  }
}

}  // namespace

void require_keys_of_predict(const Config& config) {
  require_used_keys(config, "predict",
                    {"predict.", "device", "precision", "cpu.", "cuda.", "parallel.timeout",
                     "data.max_resampling", "data.image_key"},
                    "The model fixes its network and preprocessing. docs/prediction.md lists what can be "
                    "set, such as predict.patch and predict.spacing.");
  if (config.is_given("predict.tolerance"))
    refuse("predict.tolerance has no effect on predict. Give evaluate --tolerance.");
}

void require_keys_of_evaluate(const Config& config) {
  require_used_keys(config, "evaluate",
                    {"data.image_key", "data.label_key", "data.ignore_label", "data.background_label",
                     "data.mask_threshold"},
                    "It takes the keys that say how labels are read, which docs/evaluation.md lists.");
}

}  // namespace shardseg::infer
