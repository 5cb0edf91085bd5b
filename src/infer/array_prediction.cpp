#include "infer/array_prediction.h"

#include "core/log.h"
#include "core/progress.h"
#include "dist/job/agree.h"
#include "infer/object_result.h"
#include "infer/share/cell_work.h"
#include "io/samples.h"

namespace shardseg::infer {
namespace {

/// A shorter prediction shows no progress.
constexpr double kQuietSeconds = 1;

/// What the result's arrays read from.
struct Found {
  Segmentation segmentation;
  std::optional<FragmentVolume> fragments;
  std::optional<Objects> objects;
};

Array as_array(const std::shared_ptr<const Found>& found, const ResultVolume& volume, bool has_ids) {
  const auto read = [found, volume, has_ids](const Box& box, int64_t /*channel*/, void* values) {
    const Content content =
        found->objects ? Content::of(*found->objects, has_ids ? nullptr : &found->segmentation.labels.values)
                       : volume.content_in(found->segmentation);
    std::vector<double> wide(box.voxels());
    content.values(box, wide.data());
    io::encode_samples(volume.info.type, wide.data(), box.voxels(), static_cast<char*>(values));
  };
  const io::Geometry& geometry = volume.info.geometry;
  return {io::to_string(volume.info.type),
          volume.info.shape,
          1,
          read,
          {1, 1, 1},
          geometry.spacing,
          geometry.direction};
}

/// Of the kept channels from `first` on. `outside` is the first one's value where nothing was predicted.
Array kept_channels(const std::shared_ptr<const Found>& found, Array like, int64_t first, int64_t count,
                    float outside) {
  like.type = "float32";
  like.channels = count;
  like.read = [=](const Box& box, int64_t channel, void* values) {
    std::ranges::copy(
        found->segmentation.probabilities->read(box, first + channel, channel == 0 ? outside : 0),
        static_cast<float*>(values));
  };
  return like;
}

Segmentation segment_on_all(Segmenter& segmenter, OpenCase& open) {
  const Stopwatch watch;
  std::optional<Progress> progress;
  Segmentation result = segmenter.segment_apart(open, {}, [&](const Segmenter::Status& status) {
    if (!progress && watch.seconds() > kQuietSeconds && status.done < status.total)
      progress.emplace(status.unit, status.total, status.done);
    if (progress) progress->update(status.done);
  });
  const Box whole = Box::of_size(open.info().shape);
  result.labels.classes.gather(segmenter.crew(), whole);
  if (result.probabilities) result.probabilities->gather(segmenter.crew(), whole);
  return result;
}

}  // namespace

ArrayPrediction predict_into_arrays(Segmenter& segmenter, const PredictConfig& settings,
                                    const data::CaseFiles& files) {
  const nn::Model& model = *segmenter.members()[0].model;
  OpenCase open = segmenter.open(files);
  for (const std::string& warning : open.warnings) warn("{}", warning);
  const auto found = std::make_shared<Found>(Found{segment_on_all(segmenter, open)});
  require_finite(found->segmentation, files.images[0]);

  ArrayPrediction result;
  ResultVolume labels = ResultVolume::of_labels({}, open.info(), {}, model.labels);
  dist::agree(segmenter.crew(), [&] {
    segmenter.filter(found->segmentation);
    if (!finds_objects(model, settings)) return;
    found->fragments.emplace(
        Evidence::in_memory(found->segmentation, Box::of_size(open.info().shape), model.labels.instances),
        fragment_options(segmenter, settings, files, open), std::make_shared<Spill>(fs::path()));
    found->objects.emplace(*found->fragments, object_rule(segmenter, settings, open));
    if (!writes_ids(model, settings)) return;
    labels = ResultVolume::of_ids({}, open.info(), {}, found->objects->count());
    result.objects = found->objects->table(model.labels.values, open.info().geometry);
  });
  result.labels = as_array(found, labels, writes_ids(model, settings));
  const KeptChannels kept(model, settings);
  if (settings.probabilities)
    result.probabilities =
        kept_channels(found, result.labels, 0, kept.probabilities, outside_probability(model, 0));
  if (kept.uncertainty) result.uncertainty = kept_channels(found, result.labels, kept.probabilities, 1, 0);
  return result;
}

}  // namespace shardseg::infer
