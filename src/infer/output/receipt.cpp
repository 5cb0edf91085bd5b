#include "infer/output/receipt.h"

#include <fstream>

#include "core/digest.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "infer/output/output_names.h"
#include "shardseg/version.h"

namespace shardseg::infer {
namespace {

constexpr int kFormatVersion = 2;
constexpr size_t kLargestReceipt = size_t{1} << 20;

}  // namespace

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
    recipe.predict.tolerance = 0;
    recipe.predict.mode = member.mode;
    recipe.predict.patch = member.patch;
    digest.add(recipe.to_json())
        .add(member.preprocessing.to_json())
        .add(dump_json(data::labels_to_json(model.labels)));
    for (const auto& [name, tensor] : model.weights) {
      digest.add(name).add_bytes(tensor.values.data(), tensor.values.size() * sizeof(float));
    }
  }
  return digest.text();
}

std::string digest_of_volumes(const std::vector<fs::path>& volumes) {
  Digest digest;
  std::vector<char> chunk(1 << 20);
  for (const fs::path& volume : volumes) {
    for (const fs::path& path : io::open_volume(volume)->files()) {
      // The names of slices and chunks say where their voxels lie.
      digest.add(path.lexically_relative(volume).string());
      std::ifstream file(path, std::ios::binary);
      while (file.read(chunk.data(), std::ssize(chunk)).gcount() > 0)
        digest.add_bytes(chunk.data(), file.gcount());
      if (!file.eof()) refuse("Cannot read {}. Check the file and its permissions.", path.string());
    }
  }
  return digest.text();
}

Receipt::Receipt(const fs::path& folder, const std::string& name) : path_(folder / kReceiptsFolder / name) {
  try {
    const Json note = Json::parse(read_file(path_, kLargestReceipt));
    if (note.at("version") != kFormatVersion) return;
    digests_ = note.at("results").get<std::vector<std::string>>();
    origin_ = note.at("origin").get<std::string>();
  } catch (const InputError&) {
    // There is no note.
  } catch (const Json::exception&) {
    // It is damaged.
  }
}

bool Receipt::vouches_for(size_t index, const fs::path& file) const {
  try {
    return index < digests_.size() && digests_[index] == digest_of_volumes({file});
  } catch (const InputError&) {
    return false;
  }
}

void Receipt::revoke() {
  origin_.clear();
  write();
}

void Receipt::sign(const std::string& origin, const std::vector<fs::path>& files) {
  origin_ = origin;
  digests_.clear();
  for (const fs::path& file : files) digests_.push_back(digest_of_volumes({file}));
  write();
}

void Receipt::write() const {
  make_folder(path_.parent_path());
  write_json(path_, {{"version", kFormatVersion}, {"origin", origin_}, {"results", digests_}});
}

}  // namespace shardseg::infer
