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
  refuse("There is no kind '{}'. Give --kind shapes or --kind fractal.", options.kind);
}

void require_space(const SynthOptions& options, const fs::path& folder) {
  // Noise does not pack to under half a byte per voxel.
  const double bytes = std::pow(options.size, 3) * static_cast<double>(options.cases) / 2;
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
  for (const char* part : {"imagesTr", "labelsTr"}) {
    make_folder(folder / part);
    clear_pending(folder / part);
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

void write_case(const synth::Scene& scene, Random noise, const SynthOptions& options,
                const fs::path& image_file, const fs::path& label_file,
                const std::function<void(int64_t rows)>& advance) {
  const int64_t size = options.size;
  io::VolumeInfo info{.shape = {size, size, size}, .type = io::SampleType::uint8};
  info.geometry = {.spacing = Double3{1, 1, 1}, .unit = io::LengthUnit::millimetre};
  const auto image_writer = io::create_volume(image_file, info);
  const auto label_writer = io::create_volume(label_file, info);
  std::vector<float> image;
  std::vector<float> labels;
  for (int64_t row = 0; row < size * size;) {
    const std::vector<uint16_t> owners = draw(scene, next_box(row, size, options.box_voxels));
    image.resize(owners.size());
    labels.resize(owners.size());
    for (size_t i = 0; i < owners.size(); ++i) {
      const synth::Figure* figure = owners[i] == 0 ? nullptr : &scene.figures[owners[i] - 1];
      const float clean = figure != nullptr ? figure->brightness : scene.background;
      image[i] = std::clamp(std::rint(clean + scene.noise * noise.normal(row * size + i)), 0.F, 255.F);
      labels[i] = figure != nullptr ? static_cast<float>(figure->label) : 0;
    }
    const int64_t rows = static_cast<int64_t>(owners.size()) / size;
    image_writer->append(image.data(), rows);
    label_writer->append(labels.data(), rows);
    row += rows;
    advance(rows);
  }
  if (!is_taken(image_file)) image_writer->commit();
  if (!is_taken(label_file)) label_writer->commit();
}

std::string describe(const SynthOptions& options, const std::vector<std::string>& class_names) {
  std::string labels = "\"background\": 0";
  for (size_t c = 0; c < class_names.size(); ++c)
    labels += fmt::format(", \"{}\": {}", class_names[c], c + 1);
  return fmt::format(R"({{
  "description": "shardseg synth --kind {} --size {} --cases {} --classes {} --seed {}",
  "generator_version": 1,
  "channel_names": {{"0": "synthetic"}},
  "labels": {{{}}},
  "numTraining": {},
  "file_ending": "{}"
}}
)",
                     options.kind, options.size, options.cases, options.classes, options.seed, labels,
                     options.cases, options.ending);
}

}  // namespace

void synthesize(const SynthOptions& options, const fs::path& folder, const Group& world) {
  const synth::Generator generator = make_generator(options);
  if (folder.empty()) refuse("--out is empty. Name a new or empty folder.");
  std::optional<Lock> lock;
  if (world.is_root()) {
    lock.emplace(folder / kLockFile);
    prepare_folder(options, folder, describe(options, generator.class_names));
  }
  world.barrier();
  Progress progress("plane", ceil_div(options.cases, world.size()) * options.size);
  const bool takes_a_while = options.cases * options.size * options.size * options.size > kQuietVoxels;
  int64_t rows_done = 0;
  for (int64_t number = world.rank(); number < options.cases; number += world.size()) {
    const Random random = Random(options.seed).fork("case").fork(number);
    const std::string name = fmt::format("{}_{:03}", options.kind, number);
    const fs::path image = folder / "imagesTr" / (name + "_0000" + options.ending);
    const fs::path labels = folder / "labelsTr" / (name + options.ending);
    if (is_taken(image) && is_taken(labels)) {
      rows_done += options.size * options.size;
      continue;
    }
    write_case(generator.scene(random.fork("scene")), random.fork("noise"), options, image, labels,
               [&](int64_t rows) {
                 if (takes_a_while) progress.update((rows_done += rows) / options.size, name);
               });
  }
  // dataset.json comes last, and so marks a complete set.
  world.barrier();
  if (world.is_root()) fs::rename(folder / kUnfinishedDescription, folder / "dataset.json");
  world.barrier();
}

}  // namespace shardseg::data
