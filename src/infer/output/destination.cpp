#include "infer/output/destination.h"

#include <unistd.h>

#include <climits>

#include "core/fail.h"
#include "core/text.h"
#include "infer/output/output_names.h"
#include "io/objects.h"

namespace shardseg::infer {

Destination::Destination(fs::path folder, const nn::Model& model, bool probabilities,
                         const std::vector<data::CaseFiles>& cases, const std::string& ending)
    : folder_(std::move(folder)), probability_files_(probabilities ? model.outputs() : 0) {
  if (folder_.empty()) refuse("--out is empty. Name a folder.");
  const std::string chosen = ending.starts_with('.') ? ending : "." + ending;
  if (!ending.empty()) io::require_writable_ending(chosen);
  for (const data::CaseFiles& files : cases)
    endings_[files.name] = ending.empty() ? result_ending(files) : chosen;
}

fs::path Destination::probability_file(const data::CaseFiles& files, int64_t output) const {
  const std::string& ending = endings_.at(files.name);
  // PNG holds no fractions.
  return folder_ / kProbabilitiesFolder /
         fmt::format("{}_{:04}{}", files.name, output, lowercase(ending) == ".png" ? ".tif" : ending);
}

std::vector<fs::path> Destination::files_of(const data::CaseFiles& files) const {
  std::vector<fs::path> paths{folder_ / name_of(files)};
  for (int64_t c = 0; c < probability_files_; ++c) paths.push_back(probability_file(files, c));
  return paths;
}

void Destination::check_name(const data::CaseFiles& files) const {
  const std::string name = name_of(files);
  if (name == kProbabilitiesFolder || name == kReplacedFolder) {
    refuse("{} has the name of a folder that predict keeps for itself. Rename it.", files.images[0].string());
  }
  if (files_of(files).back().filename().string().size() > NAME_MAX) {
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
