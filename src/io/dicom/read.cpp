#include "io/arrays/chunked_reader.h"
#include "io/checks.h"
#include "io/dicom/series.h"
#include "io/formats.h"

namespace shardseg::io {
namespace {

class SeriesReader final : public ChunkedReader {
 public:
  SeriesReader(const fs::path& path, VolumeInfo info, ChunkGrid grid, dicom::Series series)
      : ChunkedReader(path, std::move(info), std::move(grid)), series_(std::move(series)) {}

  std::vector<fs::path> files() const override {
    std::vector<fs::path> paths;
    for (const dicom::Image& image : series_.images) paths.push_back(image.elements().path);
    return paths;
  }

 private:
  Block load(const Index& index) override {
    const dicom::Frame& frame = series_.frames[index[0] * series_.repetitions.length + index[1]];
    const dicom::Image& image = series_.images[frame.image];
    if (!source_ || source_->path() != image.elements().path) source_ = image.elements().open();
    return image.read_frame(*source_, frame.number);
  }

  dicom::Series series_;
  std::unique_ptr<ByteSource> source_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_dicom_series(const fs::path& path, const std::vector<fs::path>& files) {
  dicom::Series series = dicom::read_series(path, files);
  const dicom::FrameFormat format = series.images[0].format();
  VolumeInfo info{.type = format.type,
                  .geometry = series.geometry,
                  .partial_geometry = series.partial_geometry,
                  .doubts = series.doubts};
  // Each frame has a scaling of its own, so they are kept as floats. Decoders work on 32-bit copies.
  ChunkGrid grid{{{StoredAxis::depth, std::ssize(series.frames) / series.repetitions.length},
                  series.repetitions,
                  {StoredAxis::height, format.rows},
                  {StoredAxis::width, format.columns},
                  {StoredAxis::channel, format.samples, ExtraAxis::colours}},
                 {1, 1, format.rows, format.columns, format.samples},
                 {SampleType::float32},
                 series.images[0].elements().encapsulated ? 8 * format.bytes() : format.bytes()};
  return std::make_unique<SeriesReader>(path, std::move(info), std::move(grid), std::move(series));
}

std::unique_ptr<VolumeReader> open_dicom(const fs::path& path) { return open_dicom_series(path, {path}); }

bool are_dicom_slices(const std::vector<fs::path>& files) {
  try {
    // Multi-frame files of different series are a volume each.
    const dicom::Elements first = dicom::read_elements(files.front());
    const dicom::Elements last = dicom::read_elements(files.back());
    return first.number(dicom::kNumberOfFrames, 1) <= 1 || last.number(dicom::kNumberOfFrames, 1) <= 1 ||
           first.text(dicom::kSeries) == last.text(dicom::kSeries);
  } catch (const InputError&) {
    return true;  // Opening the series will name the fault.
  }
}

}  // namespace shardseg::io
