#include "data/study/survey.h"

#include <mutex>

#include "core/digest.h"
#include "core/packing.h"
#include "data/dataset/case_images.h"
#include "data/sharing/tasks.h"
#include "io/blocks.h"

namespace shardseg::data {
namespace {

constexpr int64_t kVoxelsPerTask = int64_t{1} << 26;
constexpr int64_t kUsualBlockDepth = 64;

struct Task {
  int64_t case_index = 0;
  Box box;
};

/// Runs `step`, and notes a refusal instead of passing it on.
void note_refusal(CaseSurvey& found, const std::function<void()>& step) {
  try {
    step();
  } catch (const InputError& error) {
    found.errors.emplace_back(error.what());
  }
}

CaseSurvey read_headers(const CaseFiles& files) {
  CaseSurvey found;
  std::optional<io::VolumeInfo> first;
  const auto check_file = [&](const std::filesystem::path& path) {
    const io::VolumeInfo info = io::open_volume(path)->info();
    if (&path == files.images.data()) first = info;
    if (&path != &files.label) found.channels += info.channels;
    if (&path == &files.label && info.channels != 1) {
      refuse("{} has {} channels. Save labels as one whole number per voxel.", path.string(), info.channels);
    }
    if (first) require_same_grid(path, info, files.images[0], *first);
  };
  for (const std::filesystem::path& path : files.images) note_refusal(found, [&] { check_file(path); });
  note_refusal(found, [&] { check_file(files.label); });
  if (first) {
    found.shape = first->shape;
    found.geometry = first->geometry;
  }
  return found;
}

void add_count(std::vector<LabelCount>& counts, const LabelCount& more, const CaseFiles& files) {
  auto place = std::partition_point(counts.begin(), counts.end(),
                                    [&](const LabelCount& count) { return count.value < more.value; });
  if (place == counts.end() || place->value != more.value) place = counts.insert(place, {more.value, 0});
  place->voxels += more.voxels;
  if (counts.size() > kMostClasses) {
    refuse("{} holds over {} different values. Check that it is a label file, with one value per class.",
           files.label.string(), kMostClasses);
  }
}

/// Reads a stretch of one case.
struct Scan {
  void run(const Box& stretch) {
    CaseImages images(files);
    const std::unique_ptr<io::VolumeReader> label_file = io::open_volume(files.label);
    Digest image_digest;
    Digest label_digest;
    for (const Box& box : io::reading_order(stretch, images.channels() + 1, images.block_size())) {
      values.resize(images.channels() * box.voxels());
      images.read(box, values.data());
      found.image.add(box, images.channels(), values.data());
      found.image_digest = image_digest.add_bytes(values.data(), values.size() * sizeof(float)).value();
      labels.resize(box.voxels());
      label_file->read(box, 0, labels.data());
      found.label_digest = label_digest.add_bytes(labels.data(), labels.size() * sizeof(float)).value();
      count_labels(images.channels());
    }
  }

  void count_labels(int64_t channels) {
    const int64_t voxels = std::ssize(labels);
    for (int64_t first = 0, end = 0; first < voxels; first = end) {
      const std::optional<int64_t> label = whole_label(labels[first]);
      if (!label) {
        refuse(
            "{} holds the value {}, but labels are whole numbers. "
            "Round them, and resample labels by nearest neighbour only.",
            files.label.string(), labels[first]);
      }
      while (end < voxels && labels[end] == labels[first]) ++end;
      add_count(found.labels, {*label, end - first}, files);
      if (!rule.wanted || label == rule.background || label == rule.ignore) continue;
      foreground.resize(channels);
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = c * voxels + first; i < c * voxels + end; ++i) {
          if (std::isfinite(values[i])) foreground[c].add(values[i]);
        }
      }
    }
  }

  const CaseFiles& files;
  const ForegroundRule& rule;
  CaseSurvey found;
  std::vector<Histogram> foreground;
  std::vector<float> values;
  std::vector<float> labels;
};

void merge(std::vector<Histogram>& all, const std::vector<Histogram>& part) {
  all.resize(std::max(all.size(), part.size()));
  for (size_t c = 0; c < part.size(); ++c) all[c].merge(part[c]);
}

void merge(CaseSurvey& all, const CaseSurvey& part, const CaseFiles& files) {
  if (!all.errors.empty()) return;  // One word of a damaged file is enough.
  all.errors = part.errors;
  if (!all.errors.empty()) return;
  all.image.merge(part.image);
  all.image_digest = Digest().add(all.image_digest).add(part.image_digest).value();
  all.label_digest = Digest().add(all.label_digest).add(part.label_digest).value();
  note_refusal(all, [&] {
    for (const LabelCount& count : part.labels) add_count(all.labels, count, files);
  });
}

}  // namespace

Survey survey_dataset(const Dataset& dataset, const ForegroundRule& rule, const Group& world) {
  Survey survey;
  const auto open_case = [&](int64_t index) { return pack(read_headers(dataset.cases[index])); };
  std::vector<Task> tasks;
  std::vector<int64_t> weights;
  for (const std::string& bytes : share_tasks(std::vector<int64_t>(dataset.cases.size(), 1), world,
                                              "opening the files", [&] { return open_case; })) {
    const CaseSurvey& found = survey.cases.emplace_back(unpack<CaseSurvey>(bytes));
    if (!found.errors.empty()) continue;
    const Box whole = Box::of_size(found.shape);
    const int64_t planes = round_up(ceil_div(kVoxelsPerTask, whole.planes(0, 1).voxels()), kUsualBlockDepth);
    for (int64_t d = 0; d < found.shape[0]; d += planes) {
      tasks.push_back({std::ssize(survey.cases) - 1, whole.planes(d, d + planes).intersect(whole)});
      weights.push_back(tasks.back().box.voxels());
    }
  }

  std::vector<Histogram> foreground;
  std::mutex foreground_lock;
  const auto scan_task = [&](int64_t task) {
    Scan scan{dataset.cases[tasks[task].case_index], rule};
    note_refusal(scan.found, [&] { scan.run(tasks[task].box); });
    const std::lock_guard lock(foreground_lock);
    merge(foreground, scan.foreground);
    return pack(scan.found);
  };
  const std::vector<std::string> parts =
      share_tasks(weights, world, "checking the data", [&] { return scan_task; });
  for (size_t task = 0; task < tasks.size(); ++task) {
    const int64_t index = tasks[task].case_index;
    merge(survey.cases[index], unpack<CaseSurvey>(parts[task]), dataset.cases[index]);
  }
  for (const std::string& bytes : world.all_gather(pack(foreground))) {
    merge(survey.foreground, unpack<std::vector<Histogram>>(bytes));
  }
  return survey;
}

}  // namespace shardseg::data
