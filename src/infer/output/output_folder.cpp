#include "infer/output/output_folder.h"

#include <cstdlib>
#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "data/dataset/source.h"
#include "infer/output/output_names.h"
#include "infer/output/own_files.h"
#include "infer/output/receipt.h"

namespace shardseg::infer {
namespace {

/// Whether one of `inputs` is `path` or lies within it. All are resolved.
bool encloses_any(const fs::path& path, const std::set<fs::path>& inputs) {
  const auto next = inputs.lower_bound(path);
  return next != inputs.end() &&
         std::mismatch(path.begin(), path.end(), next->begin(), next->end()).first == path.end();
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, const nn::Model& model, const PredictConfig& predict,
                           const std::vector<data::CaseFiles>& cases, const std::string& recipe,
                           const Group& world, const std::string& ending, const fs::path& mask)
    : Destination(std::move(folder), model, predict, cases, ending) {
  require_apart_from_inputs(cases, mask);
  if (world.is_root()) {
    require_apart_from_other_work();
    lock_.emplace(folder_ / kLockFile, recipe);
    require_writable(folder_ / kReceiptsFolder);
    if (predict.probabilities) require_writable(folder_ / kProbabilitiesFolder);
    if (predict.uncertainty) require_writable(folder_ / kUncertaintyFolder);
    for (const char* name : {".", kProbabilitiesFolder, kUncertaintyFolder, kReceiptsFolder})
      clear_pending(folder_ / name);
  }
  world.barrier();
  for (const data::CaseFiles& files : cases) earlier_outputs_[files.name];
  for (const std::string& name : names_in(folder_ / kProbabilitiesFolder)) {
    const size_t cut = name.rfind('_');
    const auto found =
        cut == std::string::npos ? earlier_outputs_.end() : earlier_outputs_.find(name.substr(0, cut));
    if (found != earlier_outputs_.end()) found->second.push_back(std::strtoll(&name[cut + 1], nullptr, 10));
  }
}

void OutputFolder::require_apart_from_other_work() const {
  const fs::path real = resolved(folder_);
  if (real.filename() == kValidationFolder && says_it_is_a_run(real.parent_path())) {
    refuse("{} holds a run's own predictions. Choose another --out.", folder_.string());
  }
  if (!data::is_dataset_part(folder_)) return;
  for (const auto& [name, paths] : data::list_volumes(folder_)) {
    if (name == kProbabilitiesFolder || name == kUncertaintyFolder ||
        is_taken(folder_ / kReceiptsFolder / paths[0].filename()))
      continue;
    refuse("{} is part of a data set, and predictions would mix with its files. Choose another --out.",
           folder_.string());
  }
}

void OutputFolder::require_apart_from_inputs(const std::vector<data::CaseFiles>& cases,
                                             const fs::path& mask) const {
  std::set<fs::path> inputs;
  if (!mask.empty()) inputs.insert(resolved(mask));
  for (const data::CaseFiles& files : cases) {
    for (const fs::path& image : files.images) inputs.insert(resolved(image));
  }
  for (const char* own : {kProbabilitiesFolder, kUncertaintyFolder}) {
    if (!encloses_any(resolved(folder_ / own), inputs)) continue;
    refuse("{} holds inputs, which would be mistaken for results. Choose another --out.",
           (folder_ / own).string());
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

bool OutputFolder::holds(const data::CaseFiles& files, const std::string& origin) const {
  const Receipt receipt(folder_, name_of(files));
  const std::vector<fs::path> paths = files_of(files);
  bool sound = receipt.origin() == origin;
  for (size_t i = 0; sound && i < paths.size(); ++i) sound = receipt.vouches_for(i, paths[i]);
  return sound;
}

void OutputFolder::outdate(const data::CaseFiles& files, const std::string& origin) const {
  Receipt receipt(folder_, name_of(files));
  if (!receipt.origin().starts_with(origin)) receipt.revoke();
}

std::string OutputFolder::withdraw(const data::CaseFiles& files) const {
  const Receipt receipt(folder_, name_of(files));
  if (!receipt.origin().empty()) return "";
  std::vector<fs::path> results = earlier_companions(files);
  results.push_back(folder_ / name_of(files));
  std::erase_if(results, [&](const fs::path& result) { return !receipt.owns(result); });
  if (results.empty()) return "";
  return fmt::format("The results of {} from an earlier prediction have been moved to {}.", files.name,
                     set_aside(results).string());
}

std::vector<fs::path> OutputFolder::earlier_companions(const data::CaseFiles& files) const {
  std::vector<fs::path> found{uncertainty_file(files), table_file(files)};
  for (const int64_t output : earlier_outputs_.at(files.name))
    found.push_back(probability_file(files, output));
  std::erase_if(found, [](const fs::path& file) { return !is_taken(file); });
  return found;
}

fs::path OutputFolder::set_aside(const std::vector<fs::path>& volumes) const {
  std::set<fs::path> parts;
  for (const fs::path& volume : volumes) {
    for (const fs::path& part : parts_of(volume)) parts.insert(part);
  }
  fs::path shelf = folder_ / kReplacedFolder;
  const auto place_of = [&](const fs::path& part) { return shelf / part.lexically_relative(folder_); };
  const auto is_blocked = [&](const fs::path& part) { return is_taken(place_of(part)); };
  for (int n = 2; std::any_of(parts.begin(), parts.end(), is_blocked); ++n) {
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

std::vector<fs::path> OutputFolder::draft_files(const data::CaseFiles& files) const {
  std::vector<fs::path> paths = files_of(files);
  for (fs::path& path : paths) path = draft_folder(files) / "results" / path.lexically_relative(folder_);
  return paths;
}

std::vector<std::string> OutputFolder::save(const data::CaseFiles& files, const std::string& origin,
                                            const Writer& writer) const {
  const std::vector<fs::path> paths = files_of(files);
  Receipt receipt(folder_, name_of(files));
  std::vector<std::string> notes;
  const auto make_way = [&](const fs::path& file) {
    notes.push_back(fmt::format("{} was changed, or not written by predict, and has been moved to {}.",
                                file.string(), set_aside({file}).string()));
  };
  std::vector<fs::path> stale = earlier_companions(files);
  std::erase_if(stale, [&](const fs::path& file) { return std::ranges::count(paths, file) > 0; });
  if (!stale.empty()) {
    const bool are_probabilities = stale[0].parent_path() == folder_ / kProbabilitiesFolder;
    notes.push_back(fmt::format("{} of {} from an earlier prediction have been moved to {}.",
                                are_probabilities ? "Probabilities" : "Further results", files.name,
                                set_aside(stale).string()));
  }
  const std::vector<fs::path> drafts = draft_files(files);
  for (size_t turn = 1; turn <= paths.size(); ++turn) {
    const size_t i = turn % paths.size();  // The labels come last.
    make_folder(paths[i].parent_path());
    if (writer) {
      receipt.place(
          paths[i], [&](const fs::path& file) { writer(i, file); }, make_way);
    } else {
      receipt.take(drafts[i], paths[i], make_way);
    }
  }
  receipt.sign(origin);
  return notes;
}

}  // namespace shardseg::infer
