#include "io/raw_reader.h"

#include "io/checks.h"

namespace shardseg::io {
namespace {

constexpr int64_t kRunBytes = 1 << 18;
/// Reading over a gap up to this size is quicker than another system call.
constexpr int64_t kSmallGap = 4096;

class RawReader final : public VolumeReader {
 public:
  RawReader(fs::path path, VolumeInfo info, RawLayout layout, std::unique_ptr<ByteSource> source)
      : path_(std::move(path)),
        info_(std::move(info)),
        layout_(std::move(layout)),
        source_(std::move(source)) {
    int64_t stride = sample_bytes(info_.type);
    strides_.fill(product(info_.shape) * info_.channels * stride);
    for (const StoredAxis& axis : layout_.axes) {
      if (axis.role != StoredAxis::channel) strides_[axis.role] = stride;
      stride *= axis.length;
    }
    if (layout_.offset < 0 || layout_.offset > kMostSamples) {
      refuse_damaged(path_, fmt::format("its voxels are said to start at byte {}", layout_.offset));
    }
    source_->expect(layout_.offset + stride);
    std::stable_sort(order_.begin(), order_.end(), [&](int a, int b) { return strides_[a] > strides_[b]; });
  }

  const VolumeInfo& info() const override { return info_; }

  std::vector<fs::path> files() const override {
    if (source_->path() == path_) return {path_};
    return {path_, source_->path()};
  }

  void read(const Box& box, int64_t channel, float* values) override { read_as(box, channel, values); }
  void read_ids(const Box& box, int64_t channel, int64_t* ids) override { read_as(box, channel, ids); }

 private:
  template <class T>
  void read_as(const Box& box, int64_t channel, T* values) {
    check_box(path_, info_, box, channel);
    if (box.empty()) return;
    const Int3 size = box.size();
    const Int3 steps{size[1] * size[2], size[2], 1};
    const auto [outer, middle, inner] = order_;
    int64_t first = layout_.offset + channel_offset(channel);
    for (int axis = 0; axis < 3; ++axis) first += box.low[axis] * strides_[axis];

    // Many interleaved channels can make one row too long for the buffer.
    const int64_t piece = std::clamp<int64_t>(kRunBytes / strides_[inner], 1, size[inner]);
    const bool dense = piece == size[inner] && strides_[middle] - piece * strides_[inner] <= kSmallGap;
    const int64_t run = dense ? std::max<int64_t>(kRunBytes / strides_[middle], 1) : 1;
    for (int64_t i = 0; i < size[outer]; ++i) {
      for (int64_t j = 0; j < size[middle]; j += run) {
        for (int64_t k = 0; k < size[inner]; k += piece) {
          const int64_t rows = std::min(run, size[middle] - j);
          const int64_t count = std::min(piece, size[inner] - k);
          const char* bytes =
              fetch(first + i * strides_[outer] + j * strides_[middle] + k * strides_[inner],
                    (rows - 1) * strides_[middle] + (count - 1) * strides_[inner] + sample_bytes(info_.type));
          for (int64_t row = 0; row < rows; ++row) {
            decode_samples(layout_.encoding, bytes + row * strides_[middle], strides_[inner], count,
                           values + i * steps[outer] + (j + row) * steps[middle] + k * steps[inner],
                           steps[inner]);
          }
        }
      }
    }
  }

  int64_t channel_offset(int64_t channel) const {
    int64_t offset = 0;
    int64_t stride = sample_bytes(info_.type);
    for (const StoredAxis& axis : layout_.axes) {
      if (axis.role == StoredAxis::channel) {
        offset += channel % axis.length * stride;
        channel /= axis.length;
      }
      stride *= axis.length;
    }
    return offset;
  }

  const char* fetch(int64_t offset, int64_t count) {
    buffer_.resize(std::max<size_t>(buffer_.size(), count));
    source_->read(offset, count, buffer_.data());
    return buffer_.data();
  }

  fs::path path_;
  VolumeInfo info_;
  RawLayout layout_;
  std::unique_ptr<ByteSource> source_;
  Int3 strides_{};                     // In bytes.
  std::array<int, 3> order_{0, 1, 2};  // The axes, slowest first.
  std::string buffer_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_raw(const fs::path& path, VolumeInfo info, const RawLayout& layout,
                                       std::unique_ptr<ByteSource> source) {
  set_size(path, layout.axes, info);
  info.type = layout.encoding.type;
  return std::make_unique<RawReader>(path, std::move(info), layout, std::move(source));
}

}  // namespace shardseg::io
