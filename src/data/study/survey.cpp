#include "data/study/survey.h"

#include <mutex>

#include "core/digest.h"
#include "core/packing.h"
#include "core/voxels.h"
#include "data/dataset/case_images.h"
#include "data/dataset/texture.h"
#include "data/sharing/tasks.h"
#include "data/sparse/stored.h"
#include "data/study/label_scheme.h"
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

void note_label_header(const CaseFiles& files, const io::VolumeInfo& info, CaseSurvey& found) {
  const std::string file = files.label.string();
  for (const io::Doubt& doubt : info.doubts) found.remarks.push_back({file, doubt.text});
  int64_t layers = 1;
  for (const io::Segment& segment : info.segments) {
    found.segments.push_back({segment.name, segment.value, segment.layer});
    layers = std::max(layers, segment.layer + 1);
  }
  if (layers == 1) return;
  found.remarks.push_back(
      {file,
       fmt::format("{} has segments on {} layers. Where they overlap, the highest label wins. To choose, "
                   "number the segments' names in dataset.json, with inner ones higher.",
                   file, layers)});
}

CaseSurvey read_headers(const CaseFiles& files, const LabelSet& labels) {
  CaseSurvey found;
  std::optional<CaseImages> images;
  note_refusal(found, [&] {
    if (files.images.empty()) return;
    images.emplace(files);
    found.channels = images->channels();
    found.extra_axis = files.images.size() == 1 ? images->info().extra_axis : io::ExtraAxis::unnamed;
    found.geometry = images->geometry();
    for (const auto& [file, text] : images->doubts()) found.remarks.push_back({file, text});
  });
  note_refusal(found, [&] {
    const io::VolumeInfo info =
        (images ? images->open_labels(labels) : open_labels(files.label, labels))->info();
    found.shape = info.shape;
    note_label_header(files, info, found);
  });
  return found;
}

/// Labels alone are read only for the values that they hold, and one missing box shows what all do.
std::vector<Box> stored_and_one_more(io::VolumeReader& labels, const std::vector<Box>& boxes) {
  const std::vector<bool> stored = labels.stores(boxes);
  const auto first_missing = static_cast<size_t>(std::ranges::find(stored, false) - stored.begin());
  std::vector<Box> kept;
  for (size_t i = 0; i < boxes.size(); ++i) {
    if (stored[i] || i == first_missing) kept.push_back(boxes[i]);
  }
  return kept;
}

/// Reads a stretch of one case.
struct Scan {
  void run(const Box& stretch, const Int3& shape) {
    std::optional<CaseImages> images;
    if (!files.images.empty()) images.emplace(files);
    const std::unique_ptr<io::VolumeReader> label_file =
        images ? images->open_labels(rule.labels) : open_labels(files.label, rule.labels);
    const int64_t channels = images ? images->channels() : 0;
    found.foreground.resize(channels);
    LabelCounter counter(files.label, shape, rule.profiles, found.labels);
    Digest image_digest;
    Digest label_digest;
    std::vector<Box> boxes =
        io::reading_order(stretch, channels + 1, images ? images->block_size() : label_file->block_size());
    if (!images && is_huge(shape)) boxes = stored_and_one_more(*label_file, boxes);
    for (const Box& box : boxes) {
      values.resize(channels * box.voxels());
      if (images) {
        images->read(box, values.data());
        found.image.add(box, channels, values.data());
      }
      found.image_digest = image_digest.add_bytes(values.data(), values.size() * sizeof(float)).value();
      labels.resize(box.voxels());
      if (rule.labels.instances) {
        read_objects(*label_file, box, counter);
        label_digest.add_bytes(ids.data(), ids.size() * sizeof(int64_t));
      } else {
        label_file->read(box, 0, labels.data());
        label_digest.add_bytes(labels.data(), labels.size() * sizeof(float));
      }
      found.label_digest = label_digest.value();
      count_labels(box, counter);
    }
  }

  /// Where two objects touch, their class shows no edge. Their thickness must count it.
  void read_objects(io::VolumeReader& file, const Box& box, LabelCounter& counter) {
    ids.resize(box.voxels());
    file.read_ids(box, 0, ids.data());
    const Int3 strides{box.size()[1] * box.size()[2], box.size()[2], 1};
    Int3 contacts{};
    int64_t i = -1;
    for_each_voxel(box, [&](const Int3& voxel) {
      ++i;
      labels[i] = rule.labels.class_of_id(ids[i]);
      if (labels[i] != 1) return;
      found.lowest_id = std::min<uint64_t>(found.lowest_id, ids[i]);
      found.highest_id = std::max<uint64_t>(found.highest_id, ids[i]);
      for (int a = 0; a < 3; ++a) {
        if (voxel[a] > box.low[a] && labels[i - strides[a]] == 1 && ids[i - strides[a]] != ids[i])
          ++contacts[a];
      }
    });
    if (contacts != Int3{}) counter[1].shape.merge({.entries = contacts});
  }

  void count_labels(const Box& box, LabelCounter& counter) {
    const int64_t width = box.size()[2];
    for_each_row(box, [&](int64_t d, int64_t h) {
      const Int3 start{d, h, box.low[2]};
      const int64_t row = offset_in(box, start);
      for (int64_t first = 0, end = 0; first < width; first = end) {
        LabelCount& count = counter.add_run(start, &labels[row], width, first, end);
        if (count.value == rule.background || count.value == rule.labels.ignore) continue;
        count.shape.add(Box{{0, 0, first}, {1, 1, end}}.shift(start), box, labels.data());
        measure_foreground(row + first, row + end, count);
      }
    });
  }

  void measure_foreground(int64_t first, int64_t end, LabelCount& count) {
    const int64_t voxels = std::ssize(labels);
    const int64_t channels = std::ssize(found.foreground);
    found.foreground_voxels += end - first;
    for (int64_t i = first; i < end; ++i) {
      int64_t c = 0;
      while (c < channels && values[c * voxels + i] == 0) ++c;
      count.blank += c == channels ? 1 : 0;
    }
    if (rule.histograms) foreground.resize(channels);
    count.shape.intensities.resize(channels);
    for (int64_t c = 0; c < channels; ++c) {
      const float* run = &values[c * voxels + first];
      ChannelSums sums;
      sums.add(run, end - first);
      found.foreground[c].merge(sums);
      count.shape.intensities[c] += sums.sum;
      for (int64_t i = 0; rule.histograms && i < end - first; ++i) {
        if (std::isfinite(run[i])) foreground[c].add(run[i]);
      }
    }
  }

  const CaseFiles& files;
  const SurveyRule& rule;
  CaseSurvey found;
  std::vector<Histogram> foreground;
  std::vector<float> values;
  std::vector<float> labels;
  std::vector<int64_t> ids;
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
  all.foreground.resize(part.foreground.size());
  for (size_t c = 0; c < part.foreground.size(); ++c) all.foreground[c].merge(part.foreground[c]);
  all.foreground_voxels += part.foreground_voxels;
  all.lowest_id = std::min(all.lowest_id, part.lowest_id);
  all.highest_id = std::max(all.highest_id, part.highest_id);
  note_refusal(all, [&] {
    LabelCounter counter(files.label, all.shape, false, all.labels);
    for (const LabelCount& count : part.labels) counter[count.value].merge(count);
  });
}

void probe_spacings(const Dataset& dataset, Survey& survey, const Group& world) {
  std::vector<size_t> unknown;
  for (size_t i = 0; i < survey.cases.size(); ++i) {
    const CaseSurvey& found = survey.cases[i];
    if (found.errors.empty() && found.channels > 0 && !states_proportions(found.geometry))
      unknown.push_back(i);
  }
  if (unknown.empty()) return;
  const auto probe = [&](int64_t task) {
    CaseImages images(dataset.cases[unknown[task]]);
    return pack(apparent_spacing(images, survey.cases[unknown[task]].image.body()));
  };
  const std::vector<std::string> spacings = share_tasks(std::vector<int64_t>(unknown.size(), 1), world,
                                                        "looking for thick slices", [&] { return probe; });
  for (size_t task = 0; task < unknown.size(); ++task)
    survey.cases[unknown[task]].image.apparent_spacing = unpack<Double3>(spacings[task]);
}

}  // namespace

Survey survey_dataset(const Dataset& dataset, const SurveyRule& given_rule, const Group& world) {
  SurveyRule rule = given_rule;
  Survey survey;
  const auto open_case = [&](int64_t index) { return pack(read_headers(dataset.cases[index], rule.labels)); };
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

  if (rule.labels.values.empty()) {
    rule.labels = labels_of_segments(survey);
    rule.labels.ignore = given_rule.labels.ignore;
  }
  std::vector<Histogram> foreground;
  std::mutex foreground_lock;
  const auto scan_task = [&](int64_t task) {
    Scan scan{dataset.cases[tasks[task].case_index], rule};
    note_refusal(scan.found, [&] { scan.run(tasks[task].box, survey.cases[tasks[task].case_index].shape); });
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
  probe_spacings(dataset, survey, world);
  return survey;
}

}  // namespace shardseg::data
