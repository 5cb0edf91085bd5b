#include "data/sparse/labelled_boxes.h"

#include <fmt/ranges.h>

#include "core/files.h"
#include "core/log.h"
#include "core/packing.h"
#include "data/dataset/case_images.h"
#include "data/dataset/views.h"
#include "data/sharing/tasks.h"
#include "data/sparse/content_sample.h"
#include "data/sparse/stored.h"

namespace shardseg::data {
namespace {

constexpr size_t kMostIslands = 4096;
/// Labels within one cell of this grid stay in one box, with the background between them.
constexpr Int3 kIslandGrid{256, 256, 256};

/// None for a case that stays whole.
std::vector<Box> labelled_boxes(const CaseFiles& files, const std::optional<int64_t>& ignore) {
  const std::unique_ptr<io::VolumeReader> labels = io::open_volume(files.label);
  const io::VolumeInfo image = io::open_volume(files.images[0])->info();
  if (const std::optional<Box> box = box_within(labels->info(), image)) return {*box};
  if (labels->info().shape != image.shape || !is_huge(image.shape) || !labels->fill()) return {};
  const Box whole = Box::of_size(image.shape);
  const Occupancy stored = map_stored(*labels, whole);
  std::vector<Box> islands = stored.islands(whole, kMostIslands, kIslandGrid);
  int64_t voxels = 0;
  for (Box& island : islands) {
    if (ignore && labels->fill() == static_cast<float>(*ignore)) island = tightened(*labels, stored, island);
    voxels += island.voxels();
  }
  std::erase_if(islands, [](const Box& island) { return island.empty(); });
  return 2 * voxels <= whole.voxels() ? islands : std::vector<Box>();
}

/// By the images, since many boxes may lie in one.
using Samples = std::map<std::vector<fs::path>, std::shared_ptr<const ImageStatistics>>;

void draw_samples(Samples& samples, const Group& world) {
  std::vector<CaseFiles> wholes;
  for (const auto& sample : samples) wholes.push_back({"", sample.first});
  const auto draw = [&](int64_t i) {
    CaseImages images(wholes[i]);
    AllChannels volume(images);
    return pack(sample_content(volume));
  };
  const std::vector<std::string> drawn =
      share_tasks(std::vector<int64_t>(wholes.size(), 1), world, "sampling the images", [&] { return draw; });
  for (size_t i = 0; i < wholes.size(); ++i)
    samples[wholes[i].images] = std::make_shared<ImageStatistics>(unpack<ContentSample>(drawn[i]).statistics);
}

}  // namespace

void narrow_to_labelled_boxes(Dataset& dataset, const DataConfig& config, const Group& world) {
  const std::optional<int64_t> ignore =
      config.ignore_label || !dataset.labels ? config.ignore_label : dataset.labels->ignore;
  const auto look = [&](int64_t i) {
    try {
      return pack(labelled_boxes(dataset.cases[i], ignore));
    } catch (const InputError&) {
      return pack(std::vector<Box>());  // The survey will say what is wrong.
    }
  };
  const std::vector<std::string> found = share_tasks(std::vector<int64_t>(dataset.cases.size(), 1), world,
                                                     "opening the files", [&] { return look; });
  std::vector<CaseFiles> cases;
  Samples samples;
  for (size_t i = 0; i < found.size(); ++i) {
    const CaseFiles& whole = dataset.cases[i];
    const auto boxes = unpack<std::vector<Box>>(found[i]);
    if (boxes.empty()) cases.push_back(whole);
    for (const Box& box : boxes) {
      CaseFiles& files = cases.emplace_back(whole);
      files.part = box;
      samples[files.images];
      if (boxes.size() == 1) continue;
      files.name += fmt::format("@{}", fmt::join(box.low, "_"));
      if (dataset.folds.contains(whole.name)) dataset.folds[files.name] = dataset.folds[whole.name];
      if (std::ranges::count(dataset.held_out, whole.name) > 0) dataset.held_out.push_back(files.name);
    }
    if (boxes.size() < 2) continue;
    std::erase(dataset.held_out, whole.name);
    dataset.folds.erase(whole.name);
  }
  if (samples.empty()) return;
  draw_samples(samples, world);
  int64_t boxes = 0;
  for (CaseFiles& files : cases) {
    if (files.part) files.whole = samples.at(files.images), ++boxes;
  }
  std::ranges::stable_sort(cases, {}, &CaseFiles::name);
  dataset.cases = std::move(cases);
  inform("The labels cover {} box(es) of {} larger image(s). What lies outside them counts as unlabelled.",
         boxes, samples.size());
}

std::string before_island(const std::string& name) {
  const size_t mark = name.find_last_not_of("0123456789_");
  return mark != name.npos && name[mark] == '@' ? name.substr(0, mark) : name;
}

}  // namespace shardseg::data
