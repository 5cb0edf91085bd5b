#include "io/checks.h"
#include "io/formats.h"
#include "io/raw_reader.h"
#include "io/tiff/stack.h"

namespace shardseg::io {
namespace tiff {
namespace {

class StackReader final : public VolumeReader {
 public:
  StackReader(fs::path path, VolumeInfo info, const Encoding& encoding, Stack stack)
      : path_(std::move(path)), info_(std::move(info)), encoding_(encoding), stack_(std::move(stack)) {
    const int64_t bytes = stack_.largest_block_pixels * stack_.format.samples * sample_bytes(info_.type);
    // libtiff holds the packed block, which LZW may have grown by half. Odd sample sizes take a further copy.
    const int64_t unpacking = bytes * 3 / 2 + (stack_.format.bits % 8 == 0 ? 0 : bytes);
    cache_ = {stack_.block, bytes, Box::of_size(info_.shape).coarsen(stack_.block).size(),
              ceil_div(info_.channels, stack_.format.samples), unpacking};
  }

  const VolumeInfo& info() const override { return info_; }
  Int3 block_size() const override { return stack_.block; }
  BlockMemory block_memory() const override { return cache_.memory(); }
  std::vector<fs::path> files() const override { return stack_.files; }

  void read(const Box& box, int64_t channel, float* values) override { read_as(box, channel, values); }
  void read_ids(const Box& box, int64_t channel, int64_t* ids) override { read_as(box, channel, ids); }

 private:
  template <class T>
  void read_as(const Box& box, int64_t channel, T* values) {
    check_box(path_, info_, box, channel);
    const Int3 size = box.size();
    for (int64_t d = 0; d < size[0] && !box.empty(); ++d) {
      const int64_t depth = box.low[0] + d;
      const int64_t samples = stack_.format.samples;
      const bool one_page = stack_.samples_are_depth;
      read_plane(one_page ? 0 : plane_number(depth, channel / samples), box.planes(0, 1),
                 one_page ? depth : channel % samples, values + d * size[1] * size[2]);
    }
  }

  int64_t plane_number(int64_t depth, int64_t channel) const {
    int64_t number = 0;
    int64_t stride = 1;
    for (const StoredAxis& axis : stack_.description.axes) {
      number += (axis.role == StoredAxis::depth ? depth : channel % axis.length) * stride;
      if (axis.role != StoredAxis::depth) channel /= axis.length;
      stride *= axis.length;
    }
    return number;
  }

  void turn_to(int64_t number) {
    if (number == current_plane_) return;
    const Plane& plane = stack_.planes[number];
    current_plane_ = -1;
    if (!file_ || file_->name() != stack_.files[plane.file]) file_.emplace(stack_.files[plane.file]);
    if (TIFFCurrentDirOffset(file_->handle()) != plane.page_offset) {
      file_->check(TIFFSetSubDirectory(file_->handle(), plane.page_offset) != 0);
    }
    page_ = current_page(*file_);
    if (page_.format != stack_.format) refuse_damaged(file_->name(), "it changed while it was being read");
    current_plane_ = number;
  }

  template <class T>
  void read_plane(int64_t number, const Box& box, int64_t sample, T* values) {
    turn_to(number);
    const int64_t bytes = sample_bytes(info_.type);
    const int64_t step = page_.block_samples() * bytes;
    for_each_block(box, page_.block, [&](const Int3& index, const Box& part) {
      const Block& block = cache_.get({number, page_.planar ? sample : 0, index[1], index[2]},
                                      [&] { return read_block(*file_, page_, index, sample); });
      for (int64_t h = part.low[1]; h < part.high[1]; ++h) {
        const int64_t pixel = h % page_.block[1] * page_.block[2] + part.low[2] % page_.block[2];
        decode_samples(encoding_, block.data.get() + pixel * step + (page_.planar ? 0 : sample * bytes), step,
                       part.size()[2], values + (h - box.low[1]) * box.size()[2] + part.low[2] - box.low[2]);
      }
    });
  }

  fs::path path_;
  VolumeInfo info_;
  Encoding encoding_;
  Stack stack_;
  std::optional<File> file_;
  int64_t current_plane_ = -1;
  Page page_;
  BlockCache cache_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_stack(const fs::path& path, Stack stack) {
  const Description& description = stack.description;
  stack.native.stand_for(description.geometry);
  VolumeInfo info{.type = stack.format.type,
                  .geometry = description.geometry,
                  .native_header = stack.native.encoded(stack.native_tag),
                  .partial_geometry = description.partial_geometry,
                  .doubts = stack.doubts};
  const Encoding encoding{info.type, stack.big_endian, description.slope, description.intercept};
  if (stack.contiguous_at)
    return open_raw(path, info, {*stack.contiguous_at, encoding, stack.axes()}, open_file(path));
  set_size(path, stack.axes(), info);
  return std::make_unique<StackReader>(path, std::move(info), encoding, std::move(stack));
}

}  // namespace tiff

std::unique_ptr<VolumeReader> open_tiff(const fs::path& path) {
  return tiff::open_stack(path, tiff::scan_stack(path));
}

}  // namespace shardseg::io
