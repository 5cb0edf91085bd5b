#include "infer/output/kept_predictions.h"

#include <unistd.h>

#include "core/lock.h"
#include "infer/output/output_names.h"
#include "infer/output/own_files.h"
#include "infer/output/result_volume.h"

namespace shardseg::infer {

KeptPredictions::KeptPredictions(fs::path run)
    : run_(std::move(run)),
      folder_(run_ / kValidationFolder),
      receipts_(run_ / kReceiptsFolder / kValidationFolder) {}

Receipt KeptPredictions::receipt_of(const fs::path& file) const {
  return {run_, kValidationFolder / file.filename()};
}

std::vector<fs::path> KeptPredictions::own() const {
  std::vector<fs::path> files;
  for (const std::string& name : names_in(receipts_)) {
    if (is_taken(folder_ / name) && receipt_of(name).owns(folder_ / name)) files.push_back(folder_ / name);
  }
  return files;
}

void KeptPredictions::require_room(const std::vector<data::CaseFiles>& cases) const {
  for (const fs::path& folder : {folder_, receipts_}) require_writable(folder);
  for (const data::CaseFiles& files : cases) {
    const fs::path file = prediction_path(folder_, files);
    if (is_taken(file) && !receipt_of(file).owns(file)) refuse_to_replace(file);
  }
}

void KeptPredictions::adopt(const std::string& name) const {
  if (!is_taken(receipts_ / name)) receipt_of(name).adopt(folder_ / name);
}

fs::path KeptPredictions::add(const data::CaseFiles& files, const Segmentation& result,
                              const data::LabelSet& labels) const {
  const fs::path file = prediction_path(folder_, files);
  const ResultVolume volume = ResultVolume::of_labels(file, result.file_info, {}, labels);
  return place(file, volume, volume.content_in(result));
}

fs::path KeptPredictions::add(const data::CaseFiles& files, const io::VolumeInfo& like,
                              const Objects& objects) const {
  const fs::path file = prediction_path(folder_, files);
  return place(file, ResultVolume::of_ids(file, like, {}, objects.count()), Content::of(objects));
}

fs::path KeptPredictions::place(const fs::path& file, const ResultVolume& volume,
                                const Content& content) const {
  receipt_of(file).place(
      file, [&](const fs::path& staged) { volume.write(staged, content); }, refuse_to_replace);
  return file;
}

void KeptPredictions::clear() const {
  for (const fs::path& file : own()) {
    // Out of sight first, since what is left of a half-deleted volume could not be told from a stranger's.
    for (const fs::path& part : parts_of(file)) {
      const PendingPath doomed(part);
      fs::rename(part, doomed.path());
    }
    fs::remove(receipts_ / file.filename());
  }
  clear_pending(folder_);
  for (const fs::path& folder : {folder_, receipts_, receipts_.parent_path()}) rmdir(folder.c_str());
}

}  // namespace shardseg::infer
