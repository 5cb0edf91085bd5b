#include "data/synth/synth.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "core/lock.h"
#include "core/progress.h"
#include "core/text.h"
#include "data/dataset/dataset.h"
#include "data/synth/scene.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

constexpr int64_t kQuietVoxels = 1 << 25;

void check_range(const char* flag, int64_t value, int64_t low, int64_t high) {
  if (value < low || value > high) refuse("{} is {}. Give a number from {} to {}.", flag, value, low, high);
}

bool is_scaffold(const SynthOptions& options) { return options.kind == "scaffold"; }

synth::Generator make_generator(const SynthOptions& options) {
  check_range("--size", options.size, 8, 16384);
  check_range("--cases", options.cases, 1, 1000000);
  check_range("--classes", options.classes, 1, 255);
  if (options.ending.empty() || io::volume_ending("case" + options.ending) != options.ending) {
    refuse("'{}' is not the ending of a volume format. Give one such as .nii.gz, .mrc or .zarr.",
           options.ending);
  }
  const auto classes = static_cast<int>(options.classes);
  if (options.kind == "shapes") return synth::shapes(options.size, classes);
  if (options.kind == "fractal")
    return synth::fractals(options.size, classes, Random(options.seed).fork("systems"));
  if (!is_scaffold(options))
    refuse("There is no kind '{}'. Give --kind shapes, --kind fractal or --kind scaffold.", options.kind);
  check_range("--size", options.size, 16, 4096);
  return synth::coloured_clouds(options.size, classes, Random(options.seed).fork("clouds"));
}

struct CaseNames {
  fs::path image;
  fs::path labels;
};

CaseNames names_of(const SynthOptions& options, int64_t number, const fs::path& folder) {
  if (!is_scaffold(options)) {
    const std::string name = fmt::format("{}_{:03}", options.kind, number);
    return {folder / "imagesTr" / (name + "_0000" + options.ending),
            folder / "labelsTr" / (name + options.ending)};
  }
  const char* part = number * 3 % 10 >= 7 ? "validation" : "training";  // Three of every ten.
  return {folder / "volumes" / part / fmt::format("{}{}", number, options.ending),
          folder / "masks" / part / fmt::format("{}_mask{}", number, options.ending)};
}

void require_space(const SynthOptions& options, const fs::path& folder) {
  // Noise does not pack to under half a byte per voxel. Clouds pack to almost nothing, but NPY packs nothing.
  const double per_voxel = !is_scaffold(options) ? 0.5 : (options.ending == ".npy" ? 14 : 0.01);
  const double bytes = std::pow(options.size, 3) * static_cast<double>(options.cases) * per_voxel;
  std::error_code error;
  const uintmax_t free = fs::space(folder, error).available;
  if (error || bytes <= static_cast<double>(free)) return;
  refuse("These volumes need at least {}, but {} has {} free. Lower --size or --cases.",
         format_bytes(static_cast<uint64_t>(bytes)), folder.string(), format_bytes(free));
}

/// The folder must be empty, or hold what the same command has begun.
void prepare_folder(const SynthOptions& options, const fs::path& folder, const std::string& description) {
  clear_pending(folder, kUnfinishedDescription);
  const bool begun = read_head(folder / kUnfinishedDescription, description.size() + 1) == description;
  if (begun ? is_taken(folder / "dataset.json") : !holds_only_its_lock(folder)) {
    refuse("'{}' is not a new or empty folder. Choose another --out, or remove it.", folder.string());
  }
  if (!begun) {
    require_space(options, folder);
    write_file(folder / kUnfinishedDescription, description);
  }
  for (int64_t number = 0; number < std::min<int64_t>(options.cases, 10); ++number) {
    const CaseNames names = names_of(options, number, folder);
    for (const fs::path& part : {names.image.parent_path(), names.labels.parent_path()}) {
      make_folder(part);
      clear_pending(part);
    }
  }
}

/// Whole planes where they fit, else rows of one plane, in the order of the file.
Box next_box(int64_t row, int64_t size, int64_t voxels) {
  const int64_t d = row / size;
  const int64_t h = row % size;
  const int64_t rows = std::max<int64_t>(voxels / size, 1);
  if (rows >= size) return {{d, 0, 0}, {std::min(d + rows / size, size), size, size}};
  return {{d, h, 0}, {d + 1, std::min(h + rows, size), size}};
}

/// Which figure covers each voxel of the box, as in `Canvas::owners`.
std::vector<uint16_t> draw(const synth::Scene& scene, const Box& box) {
  synth::Canvas canvas{box, std::vector<uint16_t>(box.voxels())};
  for (const synth::Figure& figure : scene.figures) {
    ++canvas.pen;
    figure.draw(canvas);
  }
  return std::move(canvas.owners);
}

void write_case(const synth::Scene& scene, int64_t channels, Random noise, const SynthOptions& options,
                const CaseNames& names, const std::function<void(int64_t rows)>& advance) {
  const int64_t size = options.size;
  const bool in_bytes = !is_scaffold(options);
  io::VolumeInfo info{.shape = {size, size, size},
                      .type = in_bytes ? io::SampleType::uint8 : io::SampleType::uint16};
  info.geometry = {.spacing = Double3{1, 1, 1}, .unit = io::LengthUnit::millimetre};
  const auto label_writer = io::create_volume(names.labels, info);
  info.channels = channels;
  if (!in_bytes) info.type = io::SampleType::float32;
  const auto image_writer = io::create_volume(names.image, info);
  std::vector<float> image;
  std::vector<float> labels;
  for (int64_t row = 0; row < channels * size * size;) {
    const int64_t channel = row / (size * size);
    const std::vector<uint16_t> owners = draw(scene, next_box(row % (size * size), size, options.box_voxels));
    image.resize(owners.size());
    labels.resize(owners.size());
    for (size_t i = 0; i < owners.size(); ++i) {
      const synth::Figure* figure = owners[i] == 0 ? nullptr : &scene.figures[owners[i] - 1];
      image[i] = figure != nullptr ? figure->brightness[channel] : scene.background;
      if (in_bytes)
        image[i] = std::clamp(std::rint(image[i] + scene.noise * noise.normal(row * size + i)), 0.F, 255.F);
      labels[i] = figure != nullptr ? static_cast<float>(figure->label) : 0;
    }
    const int64_t rows = static_cast<int64_t>(owners.size()) / size;
    image_writer->append(image.data(), rows);
    if (channel == 0) label_writer->append(labels.data(), rows);
    row += rows;
    advance(rows);
  }
  if (!is_taken(names.image)) image_writer->commit();
  if (!is_taken(names.labels)) label_writer->commit();
}

std::string describe(const SynthOptions& options, const synth::Generator& generator) {
  std::string labels = "\"background\": 0";
  for (size_t c = 0; c < generator.class_names.size(); ++c)
    labels += fmt::format(", \"{}\": {}", generator.class_names[c], c + 1);
  std::vector<std::string> channels;
  for (const std::string& name : generator.channel_names)
    channels.push_back(fmt::format(R"("{}": "{}")", channels.size(), name));
  return fmt::format(R"({{
  "description": "shardseg synth --kind {} --size {} --cases {} --classes {} --seed {}",
  "generator_version": 1,
  "channel_names": {{{}}},
  "labels": {{{}}},
  "numTraining": {},
  "file_ending": "{}"
}}
)",
                     options.kind, options.size, options.cases, options.classes, options.seed, join(channels),
                     labels, options.cases, options.ending);
}

}  // namespace

SynthOptions SynthOptions::of_kind(const std::string& kind) {
  if (!is_scaffold({kind})) return {kind};
  return {.kind = kind, .cases = 240, .classes = 5, .ending = ".npy"};
}

void synthesize(const SynthOptions& options, const fs::path& folder, const Group& world) {
  const synth::Generator generator = make_generator(options);
  if (folder.empty()) refuse("--out is empty. Name a new or empty folder.");
  std::optional<Lock> lock;
  if (world.is_root()) {
    lock.emplace(folder / kLockFile);
    prepare_folder(options, folder, describe(options, generator));
  }
  world.barrier();
  Progress progress("plane", ceil_div(options.cases, world.size()) * options.size);
  const bool takes_a_while = options.cases * options.size * options.size * options.size > kQuietVoxels;
  const int64_t channels = std::ssize(generator.channel_names);
  const int64_t plane_rows = channels * options.size;
  int64_t rows_done = 0;
  for (int64_t number = world.rank(); number < options.cases; number += world.size()) {
    const Random random = Random(options.seed).fork("case").fork(number);
    const CaseNames names = names_of(options, number, folder);
    if (is_taken(names.image) && is_taken(names.labels)) {
      rows_done += plane_rows * options.size;
      continue;
    }
    write_case(generator.scene(number, random.fork("scene")), channels, random.fork("noise"), options, names,
               [&](int64_t rows) {
                 if (takes_a_while)
                   progress.update((rows_done += rows) / plane_rows, volume_name(names.labels));
               });
  }
  // dataset.json comes last, and so marks a complete set.
  world.barrier();
  if (world.is_root()) fs::rename(folder / kUnfinishedDescription, folder / "dataset.json");
  world.barrier();
}

}  // namespace shardseg::data
