#include "infer/output/destination.h"

#include <unistd.h>

#include <climits>

#include "core/fail.h"
#include "core/text.h"
#include "infer/output/output_names.h"
#include "infer/segment/member.h"
#include "io/objects.h"

namespace shardseg::infer {

Destination::Destination(fs::path folder, const nn::Model& model, const PredictConfig& predict,
                         const std::vector<data::CaseFiles>& cases, const std::string& ending)
    : folder_(std::move(folder)),
      probability_files_(predict.probabilities ? model.outputs() : 0),
      has_uncertainty_(predict.uncertainty),
      has_table_(writes_ids(model, predict)) {
  if (folder_.empty()) refuse("--out is empty. Name a folder.");
  const std::string chosen = ending.starts_with('.') ? ending : "." + ending;
  if (!ending.empty()) io::require_writable_ending(chosen);
  for (const data::CaseFiles& files : cases)
    endings_[files.name] = ending.empty() ? result_ending(files) : chosen;
}

std::string Destination::ending_of_fractions(const data::CaseFiles& files) const {
  const std::string& ending = endings_.at(files.name);
  return lowercase(ending) == ".png" ? ".tif" : ending;
}

fs::path Destination::probability_file(const data::CaseFiles& files, int64_t output) const {
  return folder_ / kProbabilitiesFolder /
         fmt::format("{}_{:04}{}", files.name, output, ending_of_fractions(files));
}

fs::path Destination::uncertainty_file(const data::CaseFiles& files) const {
  return folder_ / kUncertaintyFolder / (files.name + ending_of_fractions(files));
}

fs::path Destination::table_file(const data::CaseFiles& files) const {
  return folder_ / (files.name + kTableEnding);
}

std::vector<fs::path> Destination::files_of(const data::CaseFiles& files) const {
  std::vector<fs::path> paths{folder_ / name_of(files)};
  for (int64_t c = 0; c < probability_files_; ++c) paths.push_back(probability_file(files, c));
  if (has_uncertainty_) paths.push_back(uncertainty_file(files));
  if (has_table_) paths.push_back(table_file(files));
  return paths;
}

void Destination::check_name(const data::CaseFiles& files) const {
  const std::string name = name_of(files);
  if (is_own_folder(name)) {
    refuse("{} has the name of a folder that predict keeps for itself. Rename it.", files.images[0].string());
  }
  if (std::ranges::any_of(files_of(files),
                          [](const fs::path& file) { return file.filename().string().size() > NAME_MAX; })) {
    refuse("The results of {} would have names of over {} bytes. Rename it.", files.images[0].string(),
           NAME_MAX);
  }
}

fs::path Destination::draft_folder(const data::CaseFiles& files) const {
  return folder_ / kReceiptsFolder / kDraftsFolder / name_of(files);
}

void Destination::remove_draft(const data::CaseFiles& files) const {
  Draft::remove(draft_folder(files));
  if (!io::is_url(folder_)) rmdir(draft_folder(files).parent_path().c_str());
}

}  // namespace shardseg::infer
