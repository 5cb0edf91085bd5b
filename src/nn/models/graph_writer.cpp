#include "nn/models/graph_writer.h"

namespace shardseg::nn {

using Name = GraphWriter::Name;

Name GraphWriter::add(const Name& name, const char* kind, const std::vector<Name>& inputs, const Json& keys) {
  positions_[name] = layers_.size();
  layers_.push_back({{"name", name}, {"kind", kind}, {"inputs", inputs}});
  layers_.back().update(keys);
  return name;
}

Name GraphWriter::norm(const Name& name, const Name& input) {
  if (model_.norm == NormKind::none) return input;
  if (model_.norm == NormKind::group)
    return add(name, "norm", {input}, {{"norm", "group"}, {"groups", model_.groups}});
  return add(name, "norm", {input}, {{"norm", model_.norm == NormKind::batch ? "batch" : "instance"}});
}

Name GraphWriter::relu(const Name& name, const Name& input) {
  return model_.slope == 0 ? add(name, "relu", {input})
                           : add(name, "leaky_relu", {input}, {{"slope", model_.slope}});
}

Name GraphWriter::dropout(const Name& name, const Name& input) {
  if (model_.dropout == 0) return input;
  return add(name, "dropout", {input}, {{"rate", model_.dropout}, {"whole_channels", true}});
}

}  // namespace shardseg::nn
