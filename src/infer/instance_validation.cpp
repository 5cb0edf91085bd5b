// Validation of a model of instances. It cuts every case into fragments, fits the decoding on all of them,
// and only then makes and scores the objects.

#include <deque>

#include "core/files.h"
#include "core/machine.h"
#include "data/dataset/views.h"
#include "dist/job/agree.h"
#include "infer/metrics/judge.h"
#include "infer/objects/fitting.h"
#include "infer/output/kept_predictions.h"
#include "infer/output/output_names.h"
#include "infer/segment/segmenter.h"
#include "infer/validation.h"

namespace shardseg::infer {
namespace {

struct FragmentedCase {
  const data::CaseFiles& files;
  io::VolumeInfo info;
  double file_voxels;
  FragmentVolume fragments;
  Overlaps overlaps;
};

PredictedIds fragments_as_ids(const FragmentVolume& fragments, const Int3& shape) {
  const auto read = [&fragments](const Box& box, int64_t* ids) {
    std::fill_n(ids, box.voxels(), 0);
    fragments.each_run(box, [&](int64_t offset, int64_t length, int32_t number) {
      std::fill_n(ids + offset, length, number + 1);
    });
  };
  return {read, [](const std::vector<Box>& boxes) { return std::vector<bool>(boxes.size(), true); },
          io::CellGrid(shape).chunk};
}

}  // namespace

Validation validate_instances(Runtime& runtime, const Config& config, const nn::Model& model,
                              const std::vector<data::CaseFiles>& cases, const ValidationOptions& options) {
  const fs::path folder = options.run.empty() ? "" : options.run / kValidationFolder;
  const std::vector<Member> members = make_members({&model}, config);
  // A slab is predicted with the image around it. Padding would blur its rim, and mislead the fit.
  std::vector<data::CaseFiles> wholes = cases;
  for (data::CaseFiles& files : wholes) files.part.reset();
  Segmenter segmenter(runtime, config, members, wholes, MemoryScope::prediction);
  const Group& crew = segmenter.crew();
  const auto spill = std::make_shared<Spill>(folder);
  std::optional<Judge> judge;
  std::deque<FragmentedCase> kept;
  DecodingTrials trials;
  bool overflowed = false;
  const auto cut_up = [&](const data::CaseFiles& files, const OpenCase& open, const Segmentation& result) {
    const Box& region = open.wanted.region;
    const auto memory = static_cast<int64_t>(available_memory() / 2);
    FragmentedCase& added =
        kept.emplace_back(FragmentedCase{files,
                                         data::info_of_part(open.info(), region),
                                         open.file_voxels_per_network_voxel(),
                                         {Evidence::in_memory(result, region, true),
                                          {sure_affinity(config.predict), memory, files.name},
                                          spill}});
    added.overlaps =
        judge->overlaps(fragments_as_ids(added.fragments, region.size()), added.info, files.name, files);
    trials.add(added.fragments, added.overlaps, added.file_voxels);
  };
  dist::agree(runtime.world, [&] {
    dist::agree(crew, [&] {
      judge.emplace(JudgeOptions{model.labels}, cases[0].label);
      make_folder(folder);
    });
    for (size_t i = 0; i < cases.size(); ++i) {
      if (!segmenter.takes(i)) continue;
      OpenCase open = segmenter.open(wholes[i], cases[i].part);
      const Segmentation result = segmenter.segment(open, folder);
      overflowed = overflowed || result.not_finite > 0;
      dist::agree(crew, [&] {
        if (crew.is_root()) cut_up(cases[i], open, result);
      });
    }
  });
  warn_of_overflow(runtime.world, overflowed);

  const nn::Decoding decoding = trials.best(runtime.world);
  dist::agree(runtime.world, [&] {
    for (const FragmentedCase& each : kept) {
      const ObjectRule rule = rule_of(decoding, each.file_voxels, config.predict);
      fs::path file;
      if (!folder.empty())
        file = KeptPredictions(options.run).add(each.files, each.info, Objects(each.fragments, rule));
      RegionGraph graph = each.fragments.graph(rule);
      judge->add(each.files.name, merged_overlaps(each.overlaps, graph, rule.drop_below), file, each.files);
    }
  });
  return {.summary = judge->verdict(runtime.world), .decoding = decoding};
}

}  // namespace shardseg::infer
