#include "io/cells/plain_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/voxels.h"
#include "io/blocks.h"
#include "io/samples.h"

namespace shardseg::io {
namespace {

/// For writing only, so that NFS sends just the bytes given, and not whole pages that another machine shares.
class SharedOutput {
 public:
  SharedOutput(const fs::path& path, int flags)
      : path_(path), descriptor_(open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666)) {
    require(descriptor_ >= 0);
  }
  ~SharedOutput() { close(descriptor_); }
  SharedOutput(const SharedOutput&) = delete;
  SharedOutput& operator=(const SharedOutput&) = delete;

  void resize(int64_t bytes) const { require(ftruncate(descriptor_, bytes) == 0); }
  void flush() const { require(fdatasync(descriptor_) == 0); }
  void write(int64_t offset, std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t done = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
      require(done >= 0 || errno == EINTR);
      bytes.remove_prefix(std::max<ssize_t>(done, 0));
      offset += std::max<ssize_t>(done, 0);
    }
  }

 private:
  void require(bool done) const {
    if (!done) fail_to_write(path_, errno);
  }

  const fs::path& path_;
  int descriptor_;
};

Tally tally_of(const std::vector<double>& values) {
  Tally tally{false, std::ssize(values), values[0], values[0]};
  for (const double value : values) {
    tally.min = std::min(tally.min, value);
    tally.max = std::max(tally.max, value);
    tally.sum += value;
    tally.squares += value * value;
  }
  return tally;
}

class PlainCells final : public CellWriter {
 public:
  PlainCells(fs::path path, PlainFile file, const CellOptions& options)
      : CellWriter(file.info.shape),
        path_(std::move(path)),
        file_(std::move(file)),
        start_(std::ssize(file_.header({}))),
        sample_bytes_(sample_bytes(file_.info.type)),
        writes_zeros_(options.may_hold_earlier) {}

  void create() override {
    SharedOutput(path_, O_CREAT).resize(start_ + product(grid.shape) * sample_bytes_);
  }

  Tally write(const Box& cells, const Values& fill) override {
    constexpr int64_t kVoxelsAtOnce = 1 << 18;
    const SharedOutput output(path_, 0);
    const int64_t width = cells.size()[2];
    Tally tally;
    std::vector<double> values;
    std::string bytes;
    const Int3 band{1, ceil_div(kVoxelsAtOnce, width), grid.shape[2]};
    for_each_block(cells, band, [&](const Int3& /*index*/, const Box& rows) {
      values.resize(rows.voxels());
      fill(rows, values.data());
      if (file_.states_values) tally.merge(tally_of(values));
      bytes.resize(values.size() * sample_bytes_);
      encode_samples(file_.info.type, values.data(), std::ssize(values), bytes.data());
      const int64_t run = width == grid.shape[2] ? rows.voxels() : width;
      for (int64_t first = 0; first < rows.voxels(); first += run) {
        const std::string_view part(&bytes[first * sample_bytes_], run * sample_bytes_);
        if (!writes_zeros_ && part.find_first_not_of('\0') == part.npos) continue;
        const Int3 voxel{rows.low[0], rows.low[1] + first / width, rows.low[2]};
        output.write(start_ + offset_in(Box::of_size(grid.shape), voxel) * sample_bytes_, part);
        tally.any = true;
      }
    });
    output.flush();
    return tally;
  }

  void finish(const Tally& written) override {
    Tally all = written;
    all.merge({.count = product(grid.shape) - written.count});
    const SharedOutput output(path_, 0);
    output.write(0, file_.header(all));
    output.flush();
  }

 private:
  fs::path path_;
  PlainFile file_;
  int64_t start_;
  int64_t sample_bytes_;
  bool writes_zeros_;
};

}  // namespace

void Tally::merge(const Tally& other) {
  any = any || other.any;
  if (other.count == 0) return;
  min = count == 0 ? other.min : std::min(min, other.min);
  max = count == 0 ? other.max : std::max(max, other.max);
  count += other.count;
  sum += other.sum;
  squares += other.squares;
}

std::unique_ptr<CellWriter> write_in_cells(const fs::path& path, PlainFile file, const CellOptions& options) {
  return std::make_unique<PlainCells>(path, std::move(file), options);
}

}  // namespace shardseg::io
