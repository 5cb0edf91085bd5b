#include <cmath>

#include "core/config/keys.h"
#include "core/json.h"
#include "core/text.h"

namespace shardseg {
namespace {

constexpr std::array<const char*, 3> kAxisNames{"d", "h", "w"};

struct EffectKey {
  const char* name;
  Effect AugmentConfig::*field;
  double low;  // The bounds of its range.
  double high;
};

constexpr std::array<EffectKey, 13> kEffects{
    {{"rotation", &AugmentConfig::rotation, -180, 180},
     {"scaling", &AugmentConfig::scaling, 0.25, 4},
     {"elastic", &AugmentConfig::elastic, 0, 0.25},
     {"noise", &AugmentConfig::noise, 0, 10},
     {"blur", &AugmentConfig::blur, 0.1, 3},
     {"brightness", &AugmentConfig::brightness, 0, 10},
     {"contrast", &AugmentConfig::contrast, 0, 10},
     {"gamma", &AugmentConfig::gamma, 0.1, 10},
     {"low_resolution", &AugmentConfig::low_resolution, 0.2, 1},
     {"missing_wedge", &AugmentConfig::missing_wedge, 10, 90},
     {"fourier_amplitude", &AugmentConfig::fourier_amplitude, 0, 100},
     {"blank_cuboids", &AugmentConfig::blank_cuboids, 0, 1},
     {"gradient", &AugmentConfig::gradient, 0, 100}}};

bool is_word(const Json& value, std::string_view word) {
  return value.is_string() && lowercase(value.get<std::string>()) == word;
}

bool is_within(const Json& value, double low, double high) {
  return value.is_number() && value.get<double>() >= low && value.get<double>() <= high;
}

/// With no augmentation, the one word `none` stands for all the keys below data.augment.
void declare_augment_key(Keys& keys, const AugmentConfig& augment, Key key) {
  key.name = "data.augment." + key.name;
  key.write = [&augment, plain = key.write] { return augment.enabled() ? plain() : Json(); };
  keys.custom(std::move(key));
}

Key axes_key(const char* name, AxisSet& axes) {
  const auto read = [&axes](const Json& value) {
    if (value.is_boolean() || is_word(value, "none")) {
      axes.fill(value == true);
      return true;
    }
    axes = {};
    for (const Json& item : value) {
      const auto found = std::find_if(kAxisNames.begin(), kAxisNames.end(),
                                      [&](const char* axis) { return is_word(item, axis); });
      if (found == kAxisNames.end()) return false;
      axes[found - kAxisNames.begin()] = true;
    }
    return value.is_array() || value.is_string();
  };
  const auto write = [&axes] {
    Json names = Json::array();
    for (int a = 0; a < 3; ++a) {
      if (axes[a]) names.push_back(kAxisNames[a]);
    }
    return names;
  };
  return {name, R"(a list of the axes "d", "h" and "w")", read, write};
}

Key swap_key(std::vector<std::array<int64_t, 2>>& pairs) {
  const auto read = [&pairs](const Json& value) {
    pairs.clear();
    std::set<int64_t> seen;
    const auto is_new_label = [&](const Json& label) {
      return label.is_number_integer() && seen.insert(label.get<int64_t>()).second;
    };
    if (!value.is_array()) return is_word(value, "none");
    for (const Json& pair : value) {
      if (!pair.is_array() || pair.size() != 2 || !is_new_label(pair[0]) || !is_new_label(pair[1]))
        return false;
      pairs.push_back(pair);
    }
    return true;
  };
  return {"swap", "pairs of labels, each label once, as in [[1, 2], [3, 4]]", read,
          [&pairs] { return Json(pairs); }};
}

void declare_effect(Keys& keys, AugmentConfig& augment, const EffectKey& about) {
  Effect& effect = augment.*about.field;
  const std::string name = about.name;
  const auto read_probability = [&effect](const Json& value) {
    if (value != false && !is_within(value, 0, 1)) return false;
    effect.probability = value.is_number() ? value.get<double>() : 0;
    return true;
  };
  const auto read_range = [&effect, about](const Json& value) {
    if (!value.is_array() || value.size() != 2 || !is_within(value[0], about.low, about.high)) return false;
    effect.low = value[0].get<double>();
    if (!is_within(value[1], effect.low, about.high)) return false;
    effect.high = value[1].get<double>();
    return true;
  };
  const auto write_nothing = [] { return Json(); };
  const auto write_probability = [&effect] { return Json(effect.probability); };
  const auto write_range = [&effect] { return Json::array({effect.low, effect.high}); };
  const std::string ranges = "[low, high] within " + dump_json(Json::array({about.low, about.high}));
  const auto declare = [&](Key key) { declare_augment_key(keys, augment, std::move(key)); };
  declare({name, "a probability from 0 to 1, or an object", read_probability, write_nothing});
  declare({name + ".probability", "a number from 0 to 1", read_probability, write_probability});
  declare({name + ".range", ranges, read_range, write_range});
}

void declare_augment(Keys& keys, AugmentConfig& augment) {
  const auto read = [&augment](const Json& value) {
    const bool none = is_word(value, "none") || value == false;
    augment = none ? AugmentConfig::none() : AugmentConfig();
    return none || is_word(value, "default") || value == true;
  };
  keys.custom({"data.augment", "default, none, or an object", read,
               [&augment] { return augment.enabled() ? Json() : Json("none"); }});
  for (const EffectKey& effect : kEffects) declare_effect(keys, augment, effect);
  declare_augment_key(keys, augment, axes_key("rotation.axes", augment.rotation_axes));
  declare_augment_key(keys, augment, axes_key("mirror", augment.mirror));
  declare_augment_key(keys, augment, swap_key(augment.swap));
}

void declare_validation(Keys& keys, DataConfig& data) {
  const auto reset = [&data] {
    data.validation_share.reset();
    data.validation_cases.reset();
  };
  const auto read = [&data, reset](const Json& value) {
    reset();
    if (!value.is_array()) {
      if (is_within(value, 0, 1) && value != 1) data.validation_share = value.get<double>();
      return data.validation_share.has_value();
    }
    data.validation_cases.emplace();
    for (const Json& name : value) {
      if (!name.is_string() && !name.is_number_integer()) return false;
      data.validation_cases->push_back(name.is_string() ? name.get<std::string>() : dump_json(name));
    }
    return true;
  };
  const auto write = [&data] {
    return data.validation_cases ? Json(*data.validation_cases) : Json(*data.validation_share);
  };
  keys.custom({"data.validation", "a fraction from 0 to below 1, a list of case names", read, write})
      .or_auto(reset, [&data] { return !data.validation_share && !data.validation_cases; });
}

void declare_spacing(Keys& keys, std::optional<Double3>& spacing) {
  const auto read = [&spacing](const Json& value) {
    spacing = Double3{};
    if (is_word(value, "none")) return true;
    if (!value.is_array() || value.size() != 3) return false;
    for (int a = 0; a < 3; ++a) {
      if (!is_within(value[a], 0, 1e12)) return false;
      (*spacing)[a] = value[a].get<double>();
    }
    return true;
  };
  const auto write = [&spacing] { return *spacing == Double3{} ? Json("none") : Json(*spacing); };
  keys.custom({"data.spacing", "[D, H, W], three numbers from 0, none", read, write}).or_auto(spacing);
}

void declare_shrink(Keys& keys, std::optional<Double3>& shrink) {
  const auto read = [&shrink](const Json& value) {
    shrink = Double3{1, 1, 1};
    if (!value.is_array() || value.size() != 3) return is_word(value, "none");
    for (int a = 0; a < 3; ++a) {
      if (!is_within(value[a], 1, 64)) return false;
      (*shrink)[a] = value[a].get<double>();
    }
    return true;
  };
  const auto write = [&shrink] { return *shrink == Double3{1, 1, 1} ? Json("none") : Json(*shrink); };
  keys.custom({"data.shrink", "[D, H, W], three factors from 1 to 64, none", read, write}).or_auto(shrink);
}

void declare_whole(Keys& keys, const char* name, std::optional<int64_t>& field, bool from_zero = false) {
  const auto read = [&field, from_zero](const Json& value) {
    // The id that marks unlabelled voxels is often the highest of its type.
    if (value.is_number_integer() && !from_zero) return field = value.get<int64_t>(), true;
    if (!is_within(value, from_zero ? 0 : -(1 << 24), 1 << 24)) return false;
    field = std::llround(value.get<double>());
    return value == *field;
  };
  const char* expects = from_zero ? "a whole number from 0" : "a whole number";
  keys.custom({name, expects, read, [&field] { return Json(*field); }}).or_auto(field);
}

void declare_mask_threshold(Keys& keys, std::optional<double>& threshold) {
  const auto read = [&threshold](const Json& value) {
    threshold = is_within(value, 0, 1 << 24) ? value.get<double>() : 0;
    return *threshold > 0 || is_word(value, "none");
  };
  const auto write = [&threshold] { return *threshold == 0 ? Json("none") : Json(*threshold); };
  keys.custom({"data.mask_threshold", "a number above 0, none", read, write}).or_auto(threshold);
}

}  // namespace

AugmentConfig AugmentConfig::none() {
  AugmentConfig none;
  for (const EffectKey& effect : kEffects) (none.*effect.field).probability = 0;
  none.mirror = {};
  return none;
}

bool AugmentConfig::enabled() const {
  return mirror != AxisSet{} || std::any_of(kEffects.begin(), kEffects.end(), [&](const EffectKey& effect) {
           return (this->*effect.field).on();
         });
}

void declare_keys(Keys& keys, DataConfig& data) {
  keys.choice("data.task", data.task, {"semantic", "instances"});
  keys.triple("data.core_radius", data.core_radius, {0, 8}).or_auto(data.core_radius);
  keys.triple("data.patch", data.patch, {1, 1 << 16}).or_auto(data.patch);
  keys.integer("data.batch", data.batch, {1, 1 << 20})
      .or_auto([&data] { data.batch = DataConfig().batch; }, [] { return false; });
  keys.number("data.foreground", data.foreground, kFraction);
  keys.number("data.assume_background", data.assume_background, kFraction);
  keys.text("data.image_key", data.image_key);
  keys.text("data.label_key", data.label_key);
  declare_whole(keys, "data.ignore_label", data.ignore_label);
  declare_whole(keys, "data.background_label", data.background_label);
  declare_mask_threshold(keys, data.mask_threshold);
  declare_validation(keys, data);
  keys.choice("data.holdout", data.holdout, {"auto", "cases", "slabs"});
  declare_whole(keys, "data.validation_gap", data.validation_gap, true);
  keys.integer("data.fold", data.fold, {0, 1 << 20});
  keys.integer("data.folds", data.folds, {2, 1 << 20});
  keys.text("data.splits", data.splits);
  keys.text("data.patient", data.patient);
  declare_spacing(keys, data.spacing);
  declare_shrink(keys, data.shrink);
  keys.choice("data.thick_axis", data.thick_axis, {"auto", "none", "d", "h", "w"});
  keys.number("data.max_resampling", data.max_resampling, {1, 1e6});
  keys.choice("data.normalize", data.normalize, {"auto", "zscore", "ct", "none"});
  keys.flag("data.reorient", data.reorient);
  keys.flag("data.crop", data.crop);
  keys.text("data.cache", data.cache);
  declare_augment(keys, data.augment);
  keys.integer("data.preview", data.preview, {0, 64});
}

}  // namespace shardseg
