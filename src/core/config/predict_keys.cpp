#include "core/config/keys.h"
#include "core/json.h"
#include "core/text.h"
#include "shardseg/error.h"

namespace shardseg {
namespace {

Key memory_key(uint64_t& memory) {
  const auto read = [&memory](const Json& value) {
    try {
      memory = parse_bytes(value.is_string() ? value.get<std::string>() : dump_json(value));
    } catch (const InputError&) {
      return false;
    }
    return memory > 0;
  };
  return {"predict.memory", "a size such as 2G or 500M", read, [&memory] { return Json(memory); }};
}

template <class Number>
Key optional_key(const char* name, const char* expects, std::optional<Number>& field, double highest) {
  const auto read = [&field, highest](const Json& value) {
    if (!value.is_number() || !(value.get<double>() >= 0 && value.get<double>() <= highest)) return false;
    field = value.get<Number>();
    return value == *field;
  };
  return {name, expects, read, [&field] { return Json(*field); }};
}

}  // namespace

void declare_keys(Keys& keys, PredictConfig& predict) {
  keys.choice("predict.mode", predict.mode, {"auto", "tiles", "exact"});
  keys.custom(memory_key(predict.memory)).or_auto(predict.memory);
  keys.triple("predict.patch", predict.patch, {1, 1 << 16}).or_auto(predict.patch);
  keys.number("predict.overlap", predict.overlap, {0, 0.9});
  keys.flag("predict.mirror", predict.mirror);
  keys.integers("predict.mirror_axes", predict.mirror_axes, {0, 2}).or_auto(predict.mirror_axes);
  keys.flag("predict.probabilities", predict.probabilities);
  Key& bits = keys.integer("predict.probability_bits", predict.probability_bits);
  bits.expects = "8 or 32";
  bits.read = [number = bits.read](const Json& value) {
    return value.is_number() && (value.get<double>() == 8 || value.get<double>() == 32) && number(value);
  };
  keys.choice("predict.largest_component", predict.largest_component, {"none", "each", "foreground", "auto"});
  keys.flag("predict.objects", predict.objects);
  keys.custom(optional_key("predict.min_size", "a whole number of voxels from 0", predict.min_size, 0x1p62))
      .or_auto(predict.min_size);
  keys.custom(optional_key("predict.merge_threshold", "a number from 0 to 1", predict.merge_threshold, 1))
      .or_auto(predict.merge_threshold);
  keys.flag("predict.uncertainty", predict.uncertainty);
  keys.number("predict.tolerance", predict.tolerance)
      .or_auto([&predict] { predict.tolerance = PredictConfig().tolerance; },
               [&predict] { return predict.tolerance == PredictConfig().tolerance; });

  Key& threshold = keys.numbers("predict.threshold", predict.threshold, kFraction);
  threshold.expects = "a number from 0 to 1, or a list with one per foreground label";
  threshold.read = [list = threshold.read](const Json& value) {
    return list(value.is_number() ? Json::array({value}) : value);
  };
  threshold.or_auto(predict.threshold);

  Key& spacing = keys.numbers("predict.spacing", predict.spacing, kPositive);
  spacing.expects = "[D, H, W], three numbers above 0";
  spacing.read = [list = spacing.read](const Json& value) { return value.size() == 3 && list(value); };
  spacing.or_auto(predict.spacing);
}

}  // namespace shardseg
