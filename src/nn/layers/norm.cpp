#include "nn/graph/network_builder.h"

namespace shardseg::nn {
namespace {

void add_norm(Entry& entry, NetworkBuilder& net) {
  const auto kind = static_cast<NormKind>(entry.choice("norm", {"batch", "instance", "group"}));
  const int64_t channels = net[net.input()].channels;
  const int64_t groups = kind == NormKind::group ? entry.integer("groups", 8, 1, INT32_MAX) : channels;
  if (channels % groups != 0)
    entry.refuse("has {} groups, which does not divide its {} channels. Change one of them.", groups,
                 channels);

  // A bias in front cancels out only where each channel has statistics of its own, which follow the bias.
  Epilogue& epilogue = net.extend_epilogue([&](const Layer& layer) {
    const Epilogue& before = layer.epilogue;
    return !before.saves_output() &&
           (before.bias == kNone || (groups == channels && before.frozen == net.is_frozen()));
  });
  const auto add = [&](const char* name, float start, Parameter::Role role = Parameter::Role::learned) {
    return net.add_parameter(Parameter::vector(name, channels, start, role));
  };
  epilogue = {.norm = kind, .groups = groups, .cancelled_bias = epilogue.bias, .frozen = net.is_frozen()};
  if (entry.flag("affine", true)) {
    epilogue.weight = add("weight", 1);
    epilogue.bias = add("bias", 0);
  }
  if (kind == NormKind::batch) {
    epilogue.running_mean = add("running_mean", 0, Parameter::Role::running);
    epilogue.running_variance = add("running_var", 1, Parameter::Role::running);
  }
}

}  // namespace

void add_norm_kinds(Kinds& kinds) { kinds["norm"] = add_norm; }

}  // namespace shardseg::nn
