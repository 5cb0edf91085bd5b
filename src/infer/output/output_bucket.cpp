#include "infer/output/output_bucket.h"

#include "core/fail.h"
#include "core/text.h"
#include "infer/output/output_names.h"
#include "io/objects.h"

namespace shardseg::infer {
namespace {

constexpr const char* kBegun = "shardseg receipt 1: begun";
constexpr const char* kComplete = "shardseg receipt 1: complete";

bool has_objects(const fs::path& folder) {
  if (is_table(folder)) return io::object_exists(folder);
  bool any = false;
  const bool whole = io::each_object(folder, [&](const auto&, const auto&) { return !(any = true); });
  if (!whole && !any)
    refuse("The keys may not list {}, and results need that. Allow s3:ListBucket.", folder.string());
  return any;
}

}  // namespace

OutputBucket::OutputBucket(fs::path folder, const nn::Model& model, const PredictConfig& predict,
                           const std::vector<data::CaseFiles>& cases, const std::string& ending)
    : Destination(std::move(folder), model, predict, cases, ending) {
  if (!io::is_s3(folder_))
    refuse("--out {} cannot be written. Give a folder, or s3://BUCKET/PATH.", folder_.string());
}

void OutputBucket::check_name(const data::CaseFiles& files) const {
  Destination::check_name(files);
  const std::string name = lowercase(name_of(files));
  if (!name.ends_with(".zarr") && !name.ends_with(".n5"))
    refuse("{} cannot be written, since only Zarr and N5 go to S3. Give --format .ome.zarr.",
           files_of(files)[0].string());
  for (const fs::path& image : files.images) {
    if ((folder_ / "").native().starts_with((image / "").native()))
      refuse("--out {} lies within an input. Choose another.", folder_.string());
  }
}

fs::path OutputBucket::receipt_of(const data::CaseFiles& files) const {
  return folder_ / kReceiptsFolder / name_of(files);
}

std::string OutputBucket::note(const char* state, const std::string& origin) const {
  return fmt::format("{}\n{}\n{}\n", state, origin,
                     probability_files_ + (has_uncertainty_ ? 1 : 0) + (has_table_ ? 1 : 0));
}

bool OutputBucket::holds(const data::CaseFiles& files, const std::string& origin) const {
  const std::string receipt = io::read_object(receipt_of(files));
  const std::vector<fs::path> paths = files_of(files);
  if (receipt == note(kComplete, origin) && std::ranges::all_of(paths, has_objects)) return true;
  // A job that has begun owns the volumes that it was to write, and no further ones.
  const size_t own = receipt.starts_with(kBegun) ? (receipt.ends_with("\n0\n") ? 1 : paths.size()) : 0;
  std::vector<fs::path> others(paths.begin() + static_cast<ptrdiff_t>(own), paths.end());
  for (const fs::path& companion : {probability_file(files, 0), uncertainty_file(files), table_file(files)}) {
    if (std::ranges::count(paths, companion) == 0) others.push_back(companion);
  }
  for (const fs::path& path : others) {
    if (!has_objects(path)) continue;
    refuse("{} holds {}, and nothing in a bucket is replaced. Delete it, or choose another --out.",
           path.string(),
           receipt.empty() ? "objects that predict did not write"
                           : "a result of another input, model or setting");
  }
  return false;
}

void OutputBucket::begin(const data::CaseFiles& files, const std::string& origin) const {
  if (io::read_object(receipt_of(files)) == note(kBegun, origin)) return;
  remove_draft(files);
  for (const fs::path& path : files_of(files)) io::remove_objects(path);
  io::put_object(receipt_of(files), note(kBegun, origin));
}

std::vector<std::string> OutputBucket::save(const data::CaseFiles& files, const std::string& origin,
                                            const Writer& writer) const {
  const std::vector<fs::path> paths = files_of(files);
  for (size_t i = paths.size(); writer && i-- > 0;) writer(i, paths[i]);
  io::put_object(receipt_of(files), note(kComplete, origin));
  io::forget_metadata();
  return {};
}

}  // namespace shardseg::infer
