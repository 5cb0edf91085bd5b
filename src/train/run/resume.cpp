#include "train/run/resume.h"

#include "core/config/keys.h"
#include "core/fail.h"
#include "core/json.h"

namespace shardseg::training {
namespace {

bool starts_with_any(const std::string& key, std::initializer_list<const char*> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return key.starts_with(prefix); });
}

bool belongs_to_the_job(const std::string& key) {
  return starts_with_any(key, {"device", "cpu.", "cuda.", "parallel.", "train.recompute", "data.cache"});
}

bool is_fixed(const std::string& key) {
  return key != "model.init" && starts_with_any(key, {"model.", "loss.kind", "optimizer.kind"});
}

}  // namespace

Config resumed_config(const Config& requested, const std::string& stored_json) {
  Config stored;
  stored.merge(stored_json, "The checkpoint's config");
  Config wanted = requested;
  Config result = stored;
  const Keys stored_keys(stored);
  const Keys wanted_keys(wanted);
  const Keys result_keys(result);
  for (size_t i = 0; i < result_keys.all().size(); ++i) {
    const Key& key = result_keys.all()[i];
    const Json before = stored_keys.all()[i].write();
    const Json now = wanted_keys.all()[i].write();
    const bool chosen = requested.is_given(key.name) && now != "auto" && !now.is_null();
    if (chosen && is_fixed(key.name) && now != before) {
      refuse(
          "This run has {} = {}, and cannot resume with {}. Leave the key as it was, or start a new run with "
          "model.init.",
          key.name, dump_json(before), dump_json(now));
    }
    if (!chosen && !belongs_to_the_job(key.name)) continue;
    if (key.leave_to_planner && now == "auto") {
      key.leave_to_planner();
    } else {
      key.read(now);
    }
    if (!chosen) result.given.erase(key.name);
  }
  return result;
}

}  // namespace shardseg::training
