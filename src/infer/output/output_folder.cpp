#include "infer/output/output_folder.h"

#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "infer/output/output_names.h"
#include "infer/output/receipt.h"
#include "infer/store/boxes.h"

namespace shardseg {
namespace {

/// The same for every spelling of a path, whether or not it exists.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return ((error ? fs::absolute(path).lexically_normal() : real) / "").parent_path();
}

void write_probability(const fs::path& file, const BoxStore<float>& store, int64_t output, float outside,
                       VolumeInfo like) {
  like.channels = 1;
  like.type = SampleType::float32;
  const std::unique_ptr<VolumeWriter> writer = create_volume(file, like);
  for_each_stripe(Box::of_size(like.shape), kStripeVoxels, [&](const Box& stripe) {
    writer->append(store.read(stripe, output, outside).data(), stripe.size()[0] * stripe.size()[1]);
  });
  writer->commit();
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, const Model& model, bool probabilities,
                           const std::vector<CaseFiles>& cases)
    : folder_(std::move(folder)), model_(model), probabilities_(probabilities) {
  std::set<fs::path> inputs;
  for (const CaseFiles& files : cases) {
    for (const fs::path& image : files.images) inputs.insert(resolved(image));
  }
  for (const CaseFiles& files : cases) {
    for (const fs::path& output : files_of(files)) {
      // A volume may be a folder, so one may also lie within the other.
      const fs::path target = resolved(output);
      const auto next = inputs.lower_bound(target);
      bool clashes =
          next != inputs.end() &&
          std::mismatch(target.begin(), target.end(), next->begin(), next->end()).first == target.end();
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

fs::path OutputFolder::probability_file(const CaseFiles& files, int64_t output) const {
  return prediction_path(folder_ / kProbabilitiesFolder, files, fmt::format("_{:04}", output));
}

std::vector<fs::path> OutputFolder::files_of(const CaseFiles& files) const {
  std::vector<fs::path> paths{prediction_path(folder_, files)};
  for (int64_t c = 0; probabilities_ && c < model_.outputs(); ++c)
    paths.push_back(probability_file(files, c));
  return paths;
}

bool OutputFolder::holds(const CaseFiles& files, const std::string& origin) const {
  return Receipt(folder_, prediction_path({}, files)).vouches_for(origin, files_of(files));
}

fs::path OutputFolder::set_aside(const fs::path& file) const {
  std::vector<fs::path> parts{file};
  try {
    // A header may have its voxels in a second file.
    for (const fs::path& part : open_volume(file)->files()) {
      if (!fs::is_directory(file) && part != file && part.parent_path() == file.parent_path())
        parts.push_back(part);
    }
  } catch (const InputError&) {
    // It is kept all the same.
  }
  fs::path shelf = folder_ / kReplacedFolder;
  for (int n = 2; fs::exists(shelf / file.filename()); ++n)
    shelf = folder_ / kReplacedFolder / std::to_string(n);
  make_folder(shelf);
  for (const fs::path& part : parts) fs::rename(part, shelf / part.filename());
  return shelf;
}

std::vector<std::string> OutputFolder::save(const CaseFiles& files, const std::string& origin,
                                            const Segmentation& result) const {
  const std::vector<fs::path> paths = files_of(files);
  const Receipt receipt(folder_, prediction_path({}, files));
  std::vector<std::string> notes;
  for (const fs::path& path : paths) {
    if (receipt.exists() || !fs::exists(path)) continue;
    notes.push_back(fmt::format("{} was not written by predict, and has been moved to {}.", path.string(),
                                set_aside(path).string()));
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

}  // namespace shardseg
