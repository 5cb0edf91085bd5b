#include "nn/models/model_config.h"

#include "core/fail.h"

namespace shardseg::nn {
namespace {

template <class T>
void fill_list(std::vector<T>& list, size_t count, const T& value, const char* key, const char* per) {
  if (list.empty()) list.assign(count, value);
  if (list.size() != count) {
    refuse("model.{} has {} entries, and model.widths calls for {}. Give one per {}.", key, list.size(),
           count, per);
  }
}

}  // namespace

void complete(ModelConfig& model) {
  const size_t levels = model.widths.size();
  if (levels == 0 || levels > 12) {
    refuse("model.widths has {} entries. Give 1 to 12, as in [32, 64, 128].", levels);
  }
  const bool default_strides = model.strides.empty();
  fill_list(model.strides, levels, {2, 2, 2}, "strides", "level");
  if (default_strides) model.strides[0] = {1, 1, 1};
  fill_list(model.kernels, levels, {3, 3, 3}, "kernels", "level");
  fill_list<int64_t>(model.blocks, levels, model.block == BlockKind::plain ? 2 : 1, "blocks", "level");
  fill_list<int64_t>(model.decoder_blocks, levels - 1, model.block == BlockKind::residual ? 1 : 2,
                     "decoder_blocks", "level but the coarsest");

  if (product(model.strides[0]) != 1) {
    refuse("model.strides starts with {}. Make it [1, 1, 1], so that the output is as fine as the input.",
           to_string(model.strides[0]));
  }
  for (const Int3& kernel : model.kernels) {
    if (product(kernel) % 2 == 0) refuse("model.kernels has {}. Use odd sizes.", to_string(kernel));
  }
  for (const int64_t width : model.widths) {
    if (model.norm == NormKind::group && width % model.groups != 0) {
      refuse("model.groups is {}, which does not divide the width {}. Change one of them.", model.groups,
             width);
    }
  }
}

Int3 total_stride(const ModelConfig& model) {
  Int3 total{1, 1, 1};
  for (const Int3& stride : model.strides) total = per_axis([&](int a) { return total[a] * stride[a]; });
  return total;
}

void check_patch(const ModelConfig& model, const Int3& patch) {
  const Int3 total = total_stride(model);
  const Int3 fitting = per_axis([&](int a) { return round_up(std::max<int64_t>(patch[a], 1), total[a]); });
  if (fitting == patch) return;
  refuse("data.patch {} is not a multiple of the network's total stride {}. Use {}, or change model.strides.",
         to_string(patch), to_string(total), to_string(fitting));
}

}  // namespace shardseg::nn
