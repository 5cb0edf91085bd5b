#include "infer/output/output_folder.h"

#include <cstdlib>
#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "infer/output/output_names.h"
#include "infer/output/receipt.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {
namespace {

/// The same for every spelling of a path, whether or not it exists.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return ((error ? fs::absolute(path).lexically_normal() : real) / "").parent_path();
}

/// Whether one of `inputs` is `path` or lies within it. All are resolved.
bool encloses_any(const fs::path& path, const std::set<fs::path>& inputs) {
  const auto next = inputs.lower_bound(path);
  return next != inputs.end() &&
         std::mismatch(path.begin(), path.end(), next->begin(), next->end()).first == path.end();
}

/// A header may have its voxels in a second file beside it.
std::vector<fs::path> parts_of(const fs::path& volume) {
  std::vector<fs::path> parts{volume};
  if (fs::is_directory(volume)) return parts;
  try {
    for (const fs::path& part : io::open_volume(volume)->files()) {
      const fs::path beside = volume.parent_path() / part.filename();
      if (beside != volume && beside.lexically_normal() == part.lexically_normal()) parts.push_back(beside);
    }
  } catch (const InputError&) {
    // What is no volume has one part.
  }
  return parts;
}

void write_probability(const fs::path& file, const BoxStore<float>& store, int64_t output, float outside,
                       io::VolumeInfo like) {
  like.channels = 1;
  like.type = io::SampleType::float32;
  const std::unique_ptr<io::VolumeWriter> writer = io::create_volume(file, like);
  for_each_stripe(Box::of_size(like.shape), kStripeVoxels, [&](const Box& stripe) {
    writer->append(store.read(stripe, output, outside).data(), stripe.size()[0] * stripe.size()[1]);
  });
  writer->commit();
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, const nn::Model& model, bool probabilities,
                           const std::vector<data::CaseFiles>& cases)
    : folder_(std::move(folder)), model_(model), probabilities_(probabilities) {
  std::set<fs::path> inputs;
  for (const data::CaseFiles& files : cases) {
    for (const fs::path& image : files.images) inputs.insert(resolved(image));
  }
  if (encloses_any(resolved(folder_ / kProbabilitiesFolder), inputs)) {
    refuse("{} holds inputs, which would be mistaken for results. Choose another --out.",
           (folder_ / kProbabilitiesFolder).string());
  }
  for (const data::CaseFiles& files : cases) {
    for (const fs::path& output : files_of(files)) {
      // A volume may be a folder, so one may also lie within the other.
      const fs::path target = resolved(output);
      bool clashes = encloses_any(target, inputs);
      for (fs::path above = target; above.has_relative_path(); above = above.parent_path()) {
        clashes = clashes || inputs.contains(above);
      }
      if (clashes) refuse("{} would be written over an input. Choose another --out.", output.string());
    }
    if (resolved(folder_) == resolved(fs::absolute(files.images.at(0) / "").parent_path().parent_path())) {
      refuse("--out {} holds the inputs, and results would be mistaken for them. Choose another folder.",
             folder_.string());
    }
  }
}

fs::path OutputFolder::probability_file(const data::CaseFiles& files, int64_t output) const {
  return prediction_path(folder_ / kProbabilitiesFolder, files, fmt::format("_{:04}", output));
}

std::vector<fs::path> OutputFolder::files_of(const data::CaseFiles& files) const {
  std::vector<fs::path> paths{prediction_path(folder_, files)};
  for (int64_t c = 0; probabilities_ && c < model_.outputs(); ++c)
    paths.push_back(probability_file(files, c));
  return paths;
}

bool OutputFolder::holds(const data::CaseFiles& files, const std::string& origin) const {
  const Receipt receipt(folder_, prediction_path({}, files));
  const std::vector<fs::path> paths = files_of(files);
  bool sound = receipt.origin() == origin;
  for (size_t i = 0; sound && i < paths.size(); ++i) sound = receipt.vouches_for(i, paths[i]);
  return sound;
}

std::vector<fs::path> OutputFolder::stale_probabilities(const data::CaseFiles& files) const {
  const int64_t written = probabilities_ ? model_.outputs() : 0;
  const std::string prefix = files.name + "_";
  std::vector<fs::path> stale;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / kProbabilitiesFolder, absent)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(prefix)) continue;
    const int64_t output = std::strtoll(&name[prefix.size()], nullptr, 10);
    if (output >= written && entry.path() == probability_file(files, output)) stale.push_back(entry.path());
  }
  return stale;
}

fs::path OutputFolder::set_aside(const std::vector<fs::path>& volumes) const {
  std::set<fs::path> parts;
  for (const fs::path& volume : volumes) {
    for (const fs::path& part : parts_of(volume)) parts.insert(part);
  }
  fs::path shelf = folder_ / kReplacedFolder;
  const auto place_of = [&](const fs::path& part) { return shelf / part.lexically_relative(folder_); };
  const auto is_taken = [&](const fs::path& part) { return fs::exists(place_of(part)); };
  for (int n = 2; std::any_of(parts.begin(), parts.end(), is_taken); ++n) {
    shelf = folder_ / kReplacedFolder / std::to_string(n);
  }
  for (const fs::path& part : parts) {
    make_folder(place_of(part).parent_path());
    std::error_code error;
    fs::rename(part, place_of(part), error);
    if (error) {
      refuse("Cannot move {} out of the way, to {}: {}. Move it yourself, or choose another --out.",
             part.string(), shelf.string(), error.message());
    }
  }
  return shelf;
}

std::vector<std::string> OutputFolder::save(const data::CaseFiles& files, const std::string& origin,
                                            const Segmentation& result) const {
  const std::vector<fs::path> paths = files_of(files);
  Receipt receipt(folder_, prediction_path({}, files));
  std::vector<std::string> notes;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!fs::exists(paths[i]) || receipt.vouches_for(i, paths[i])) continue;
    notes.push_back(fmt::format("{} was changed, or not written by predict, and has been moved to {}.",
                                paths[i].string(), set_aside({paths[i]}).string()));
  }
  if (const std::vector<fs::path> stale = stale_probabilities(files); !stale.empty()) {
    notes.push_back(fmt::format("Probabilities of {} from an earlier prediction have been moved to {}.",
                                files.name, set_aside(stale).string()));
  }
  receipt.revoke();
  if (probabilities_) make_folder(folder_ / kProbabilitiesFolder);
  for (int64_t c = 0; probabilities_ && c < model_.outputs(); ++c) {
    const bool background = c == 0 && model_.output == LossKind::softmax;
    write_probability(paths[1 + c], *result.probabilities, c, background ? 1 : 0, result.file_info);
  }
  write_classes(paths[0], result.labels, result.file_info);
  receipt.sign(origin, paths);
  return notes;
}

}  // namespace shardseg::infer
