// A case takes one of three ways to its files. A small one is gathered by the root, which writes it. A large
// one is written by all ranks, in place where the format allows that, and else as Zarr that the root then
// converts. Objects are found in what the root has gathered, or else by all ranks in that Zarr.
#include "infer/case_prediction.h"

#include "core/fail.h"
#include "core/log.h"
#include "data/dataset/views.h"
#include "dist/job/agree.h"
#include "infer/object_result.h"
#include "infer/share/cell_work.h"
#include "io/blocks.h"
#include "io/geometry.h"
#include "io/objects.h"

namespace shardseg::infer {
namespace {

/// Whether a volume of the geometry `written` has its corners where the image has them, in either of the two
/// conventions for x and y.
bool keeps_place(const io::VolumeInfo& image, const io::Geometry& written) {
  const io::Steps steps = io::steps_of(image.geometry);
  const double tolerance =
      0.1 * std::min({io::distance(steps[0], {}), io::distance(steps[1], {}), io::distance(steps[2], {})});
  const auto matches = [&](const io::Geometry& geometry) {
    double error = io::distance(geometry.origin, image.geometry.origin);
    for (int axis = 0; axis < 3; ++axis)
      error += io::distance(io::steps_of(geometry)[axis], steps[axis]) *
               static_cast<double>(image.shape[axis] - 1);
    return error <= tolerance;
  };
  if (!image.geometry.spacing) return true;
  const io::Geometry same_unit =
      image.geometry.unit == io::LengthUnit::unknown ? written : io::in_unit(written, image.geometry.unit);
  return matches(same_unit) || matches(io::across_lps(same_unit));
}

/// Without a spacing a region could not say where it lies, so it gets one of 1.
io::VolumeInfo info_of(io::VolumeInfo image, const Box& region) {
  if (region == Box::of_size(image.shape)) return image;
  if (image.partial_geometry && !image.geometry.spacing) {
    image.geometry = *image.partial_geometry;
    std::ranges::replace(*image.geometry.spacing, 0.0, 1.0);
  }
  image.geometry.spacing = image.geometry.spacing.value_or(Double3{1, 1, 1});
  return data::info_of_part(std::move(image), region);
}

void read_probabilities(const std::vector<fs::path>& files, const std::vector<ResultVolume>& volumes,
                        const Box& region, BoxStore<float>& store) {
  std::vector<float> values;
  const std::unique_ptr<io::VolumeReader> first = io::open_volume(files[1]);
  const std::vector<Box> boxes = io::reading_order(region, std::ssize(files), first->block_size());
  for (size_t i = 1; i < files.size(); ++i) {
    const std::unique_ptr<io::VolumeReader> reader = io::open_volume(files[i]);
    const std::vector<bool> stored = reader->stores(boxes);
    for (size_t b = 0; b < boxes.size(); ++b) {
      if (!stored[b]) continue;
      values.resize(boxes[b].voxels());
      reader->read(boxes[b], 0, values.data());
      for (float& value : values) value /= static_cast<float>(volumes[i].full);
      store.add_channel(boxes[b], *volumes[i].output, values.data());
    }
  }
}

class OneCase {
 public:
  OneCase(const CasePrediction& job, const data::CaseFiles& files, const std::string& origin)
      : job_(job),
        files_(files),
        origin_(origin),
        crew_(job.segmenter.crew()),
        // Which component is the largest depends on the whole volume.
        open_(job.segmenter.open(files, job.segmenter.filters() ? std::nullopt : job.options.region)),
        region_(checked_region(job.options.region, open_.info().shape, files.images[0])),
        paths_(job.destination.files_of(files)),
        volumes_(volumes_of(paths_[0], info_of(open_.info(), region_), region_.low,
                            job.settings.probabilities, job.settings.probability_bits)) {
    for (ResultVolume& volume : volumes_) volume.options.newest_format = !job.options.format.empty();
  }

  CasePrediction::Remarks run(const Segmenter::Watcher& watcher) {
    on_root([&] { job_.destination.begin(files_, origin_); });
    if (!is_large(open_.info().shape) || !write_by_all(watcher)) {
      const Segmentation result = job_.segmenter.segment(open_, job_.destination.scratch(), watcher);
      require_finite(result, files_.images[0]);
      on_root([&] { save(result); });
    }
    on_root([&] {
      job_.destination.remove_draft(files_);
      if (job_.options.format.empty() && !job_.options.region) return;
      if (keeps_place(volumes_[0].info, io::open_volume(paths_[0])->info().geometry)) return;
      notes_.push_back(
          fmt::format("{} matches its image voxel by voxel, but its format cannot hold the image's spacing, "
                      "origin or orientation. --format .nrrd keeps them all.",
                      paths_[0].string()));
    });
    return {open_.warnings, notes_};
  }

 private:
  void on_root(const std::function<void()>& work) const {
    dist::agree(crew_, [&] {
      if (crew_.is_root()) work();
    });
  }

  bool finds_objects() const { return infer::finds_objects(job_.model, job_.settings); }

  std::vector<ResultVolume> volumes_of(const fs::path& name, const io::VolumeInfo& like, const Int3& origin,
                                       bool probabilities, int64_t bits) const {
    std::vector<ResultVolume> volumes{ResultVolume::of_labels(name, like, origin, job_.model.labels)};
    const KeptChannels kept(job_.model, job_.settings);
    for (int64_t c = 0; probabilities && c < kept.probabilities; ++c)
      volumes.push_back(ResultVolume::of_output(like, origin, c, outside_probability(job_.model, c), bits));
    if (kept.uncertainty) volumes.push_back(ResultVolume::of_output(like, origin, kept.probabilities, 0, 32));
    return volumes;
  }

  /// `objects` stand in for the labels of `result`, unless they are null.
  void save(const Segmentation& result, const ObjectResult* objects) {
    notes_ = job_.destination.save(files_, origin_, [&](size_t i, const fs::path& file) {
      if (i == volumes_.size()) return objects->write_table(file);
      if (i == 0 && objects != nullptr) return objects->write_volume(file);
      volumes_[i].write(file, volumes_[i].content_in(result));
    });
  }

  void save(const Segmentation& result) {
    if (!finds_objects()) return save(result, nullptr);
    const ObjectResult objects(job_, files_, open_, volumes_[0],
                               Evidence::in_memory(result, region_, job_.model.labels.instances), {});
    save(result, &objects);
  }

  void save_objects_by_all(const std::vector<fs::path>& files, const std::vector<ResultVolume>& volumes) {
    io::forget_metadata();
    const auto outputs = files.begin() + 1;
    const Evidence evidence = Evidence::in_files(
        files[0], {outputs, outputs + (job_.model.labels.instances ? job_.model.outputs() : 0)},
        job_.model.labels, region_);
    ObjectResult objects(job_, files_, open_, volumes_[0], evidence, crew_);
    objects.write_by_all(origin_);
    on_root([&] {
      const io::BlockCache::Allowance nothing_more(0);
      Segmentation result = job_.segmenter.blank_result(open_, job_.destination.scratch());
      if (volumes_.size() > 1) read_probabilities(files, volumes, region_, *result.probabilities);
      save(result, &objects);
    });
  }

  /// A region has cells of its own, which may bridge the gap between two islands.
  bool parts_share_a_cell() const {
    data::Occupancy taken(region_, io::CellGrid(region_.size()).cell, region_.low);
    return std::ranges::any_of(open_.parts, [&](const Box& part) {
      const bool shared = taken.any(part);
      taken.set(part);
      return shared;
    });
  }

  bool can_write_in_place() const {
    const bool cuts_blocks = job_.segmenter.has_fixed_blocks() && region_ != Box::of_size(open_.info().shape);
    return !cuts_blocks && !parts_share_a_cell() && !job_.segmenter.filters() && !finds_objects() &&
           io::open_cell_writer(paths_[0], volumes_[0].info, {});
  }

  /// False if the ranks share no folder.
  bool write_by_all(const Segmenter::Watcher& watcher) {
    const bool in_place = can_write_in_place();
    Draft::Place place{job_.destination.draft_folder(files_), job_.destination.draft_files(files_)};
    std::vector<ResultVolume> volumes = volumes_;
    if (!in_place) {
      volumes = volumes_of(".zarr", {open_.info().shape}, {},
                           job_.settings.probabilities || job_.model.labels.instances,
                           job_.settings.probabilities ? 32 : 8);
      place.files.resize(volumes.size());
      for (size_t i = 0; i < volumes.size(); ++i) {
        place.files[i] = place.folder / fmt::format("{}.ome.zarr", i);
        volumes[i].options.newest_format = true;
        volumes[i].options.has_pyramid = false;
      }
    }
    std::optional<Draft> draft = Draft::open(
        crew_, place, volumes, fmt::format("{} {} {}", origin_, volumes.size(), job_.settings.probabilities));
    if (!draft) {
      warn("Not all ranks see {}, so one writes the result, and a job that is stopped starts it again.",
           job_.destination.scratch().string());
      return false;
    }
    fill_draft(job_.segmenter, open_, *draft, files_.images[0], job_.destination.scratch(), watcher);
    draft->finish(crew_);
    if (finds_objects() && !job_.segmenter.filters()) return save_objects_by_all(place.files, volumes), true;
    on_root([&] {
      if (in_place) {
        notes_ = job_.destination.save(files_, origin_, {});
      } else {
        save(read_back(place.files, volumes));
      }
    });
    return true;
  }

  Segmentation read_back(const std::vector<fs::path>& files, const std::vector<ResultVolume>& volumes) const {
    io::forget_metadata();
    const io::BlockCache::Allowance nothing_more(0);
    Segmentation result = job_.segmenter.blank_result(open_, job_.destination.scratch());
    result.labels = read_classes(*io::open_volume(files[0]), files[0], job_.destination.scratch(),
                                 job_.model.labels.values, open_.wanted.region);
    job_.segmenter.filter(result);
    if (result.probabilities) read_probabilities(files, volumes, region_, *result.probabilities);
    return result;
  }

  const CasePrediction& job_;
  const data::CaseFiles& files_;
  const std::string& origin_;
  const Group& crew_;
  OpenCase open_;
  Box region_;
  std::vector<fs::path> paths_;
  std::vector<ResultVolume> volumes_;
  std::vector<std::string> notes_;
};

}  // namespace

CasePrediction::Remarks CasePrediction::run(const data::CaseFiles& files, const std::string& origin,
                                            const Segmenter::Watcher& watcher) const {
  return OneCase(*this, files, origin).run(watcher);
}

}  // namespace shardseg::infer
