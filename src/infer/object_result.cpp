#include "infer/object_result.h"

#include <set>

#include "data/dataset/sidecar.h"
#include "dist/job/agree.h"
#include "infer/objects/fitting.h"
#include "io/objects.h"

namespace shardseg::infer {
namespace {

io::Geometry measure_of(const CasePrediction& job, const data::CaseFiles& files, const OpenCase& open) {
  const std::vector<double>& given = job.settings.spacing;
  if (given.empty()) return data::settled_geometry(files, open.info().geometry);
  return {Double3{given[0], given[1], given[2]}, job.segmenter.members()[0].preprocessing.unit};
}

}  // namespace

ObjectRule object_rule(const Segmenter& segmenter, const PredictConfig& settings, const OpenCase& open) {
  if (!segmenter.members()[0].model->labels.instances) return {.drop_below = settings.min_size.value_or(0)};
  return rule_of(decoding_of(segmenter.members()), open.file_voxels_per_network_voxel(), settings);
}

FragmentOptions fragment_options(Segmenter& segmenter, const PredictConfig& settings,
                                 const data::CaseFiles& files, const OpenCase& open) {
  return {sure_affinity(settings), segmenter.make_room_for_objects(open), files.images[0].string()};
}

ObjectResult::ObjectResult(const CasePrediction& job, const data::CaseFiles& files, const OpenCase& open,
                           const ResultVolume& labels, const Evidence& evidence, const Group& group)
    : job_(job),
      files_(files),
      group_(group),
      fragments_(evidence, fragment_options(job.segmenter, job.settings, files, open),
                 std::make_shared<Spill>(job.destination.scratch()), group),
      objects_(fragments_, object_rule(job.segmenter, job.settings, open), group),
      volume_(labels),
      geometry_(measure_of(job, files, open)) {
  if (!writes_ids(job.model, job.settings)) return;
  volume_ =
      ResultVolume::of_ids(job.destination.files_of(files)[0], labels.info, labels.origin, objects_.count());
  volume_.options.newest_format = labels.options.newest_format;
}

Content ObjectResult::content() const {
  return Content::of(objects_, writes_ids(job_.model, job_.settings) ? nullptr : &job_.model.labels.values);
}

void ObjectResult::write_by_all(const std::string& origin) {
  const fs::path folder = job_.destination.draft_folder(files_) / "objects";
  ResultVolume volume = volume_;
  drafted_ = job_.destination.draft_files(files_)[0];
  has_final_format_ = io::open_cell_writer(drafted_, volume.info, volume.options) != nullptr;
  if (!has_final_format_) {
    drafted_ = folder / "ids.ome.zarr";
    volume.info = {volume_.info.shape, 1, volume_.info.type};
    volume.options.newest_format = true;
    volume.options.has_pyramid = false;
  }
  Draft draft = Draft::open(group_, {folder, {drafted_}}, {volume}, origin).value();
  std::set<Int3> done;
  for (const Box& cell : draft.done()) done.insert(cell.low);
  dist::agree(group_, [&] {
    for (const Box& own : fragments_.own_cells()) {
      const Box cell = own.shift(draft.origin());
      if (!done.contains(cell.low)) draft.write({cell}, std::vector{content()});
    }
  });
  draft.finish(group_);
}

void ObjectResult::write_volume(const fs::path& file) const {
  if (drafted_.empty()) return volume_.write(file, content());
  if (!has_final_format_) return volume_.write(file, Content::of(drafted_));
  std::error_code error;
  if (file != drafted_) fs::rename(drafted_, file, error);
  if (error) fail_to_write(file, error.value());
}

void ObjectResult::write_table(const fs::path& file) const {
  io::put_object(file, objects_.table(job_.model.labels.values, geometry_));
}

}  // namespace shardseg::infer
