#include "infer/output/recipe.h"

#include "core/digest.h"
#include "core/json.h"
#include "core/packing.h"
#include "shardseg/version.h"

namespace shardseg::infer {

std::string digest_of_recipe(const std::vector<Member>& members, const Config& config) {
  Digest digest;
  digest.add(version());
  for (const Member& member : members) {
    const nn::Model& model = *member.model;
    Config recipe;
    recipe.hardware.precision = config.hardware.precision;
    recipe.model = model.network;
    recipe.loss.kind = model.output;
    recipe.predict = config.predict;
    recipe.predict.memory = 0;
    recipe.predict.probabilities = false;  // They add files, and change no label.
    if (!config.predict.probabilities) recipe.predict.probability_bits = PredictConfig().probability_bits;
    recipe.predict.tolerance = 0;
    recipe.predict.mode = member.mode;
    recipe.predict.patch = member.patch;
    digest.add(recipe.to_json())
        .add(member.preprocessing.to_json())
        .add(dump_json(data::labels_to_json(model.labels)));
    if (model.labels.instances) digest.add(pack(model.decoding));
    for (const int number : model.in_one_piece) digest.add(number);
    for (const auto& [name, tensor] : model.weights) {
      digest.add(name).add_bytes(tensor.values.data(), tensor.values.size() * sizeof(float));
    }
  }
  return digest.text();
}

}  // namespace shardseg::infer
