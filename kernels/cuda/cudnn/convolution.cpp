#include "kernels/cuda/cudnn/convolution.h"

#include "kernels/cuda/check.h"
#include "kernels/cuda/streams.h"
#include "kernels/kernel.h"

namespace shardseg::cudnn {
namespace {

constexpr int64_t kAlignment = 256;

/// A piece's share of the input or output. If that is not contiguous, it travels through the workspace.
class Region {
 public:
  /// Takes what it needs of the workspace from `used` on.
  Region(const Tensor& whole, int64_t first_sample, const Box& box, size_t& used) {
    const Int3 full = whole.box.size();
    const Int3 size = box.size();
    const int64_t row = full[2] * whole.channels * size_of(whole.type);
    offset_ = ((first_sample * full[0] + box.low[0]) * full[1] + box.low[1]) * row;
    if (size[1] == full[1] || size[0] == 1) return;
    planes_ = size[0];
    pitch_ = full[1] * row;
    plane_bytes_ = size[1] * row;
    staged_at_ = used;
    used += round_up(planes_ * plane_bytes_, kAlignment);
  }

  void* address(void* operand, void* workspace) const {
    return planes_ > 0 ? at(workspace, staged_at_) : at(operand, offset_);
  }
  void stage(void* operand, void* workspace, bool back, cudaStream_t stream) const {
    for (int64_t plane = 0; plane < planes_; ++plane) {
      void* from = at(operand, offset_ + plane * pitch_);
      void* to = at(workspace, staged_at_ + plane * plane_bytes_);
      if (back) std::swap(from, to);
      cuda::check(cudaMemcpyAsync(to, from, plane_bytes_, cudaMemcpyDeviceToDevice, stream), "copying rows");
    }
  }

 private:
  static void* at(void* base, size_t offset) { return static_cast<std::byte*>(base) + offset; }

  size_t offset_ = 0;
  size_t staged_at_ = 0;
  int64_t planes_ = 0;  // To stage.
  int64_t pitch_ = 0;
  int64_t plane_bytes_ = 0;
};

class CudnnConvolution : public Convolution {
 public:
  CudnnConvolution(Device& gpu, Handle& handle, const Call& whole,
                   const std::function<Engine(const Call&)>& choose, int64_t max_call_elements)
      : gpu_(gpu), handle_(handle), shape_(whole.shape), direction_(whole.direction) {
    const Tensor input{nullptr, shape_.type, shape_.samples, Box::of_size(shape_.input), shape_.in_channels};
    const Tensor output{nullptr, shape_.type, shape_.samples, Box::of_size(shape_.output),
                        shape_.out_channels};
    for (const Piece& piece : split(shape_, direction_, max_call_elements)) {
      size_t used = packs() ? 0 : round_up(weight_bytes(), kAlignment);
      const Region in(input, piece.first_sample, piece.input, used);
      const Region out(output, piece.first_sample, piece.output, used);
      steps_.push_back({choose({piece.shape, direction_}), in, out, used});
      workspace_bytes_ = std::max(workspace_bytes_, used + steps_.back().engine.workspace_bytes);
    }
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }
  size_t packed_bytes() const override { return packs() ? weight_bytes() : 0; }
  int64_t packed_layout() const override { return 0; }

  void pack(const float* weights, void* packed, Stream stream) override {
    if (packs()) transfer_weights(weights, DType::fp32, packed, shape_.type, false, stream);
  }

  void run(const ConvOperands& all, Stream stream) override {
    cudaStream_t native = cuda::streams_of(gpu_).native(stream);
    for (const Step& step : steps_) {
      // cuDNN's weight gradient has its inputs' type, so it goes to the workspace and is added from there.
      const ConvOperands mine{step.input.address(all.input, all.workspace),
                              packs() ? all.weights : all.workspace,
                              step.output.address(all.output, all.workspace),
                              static_cast<std::byte*>(all.workspace) + step.engine_offset};
      if (direction_ != ConvDirection::data_gradient)
        step.input.stage(all.input, all.workspace, false, native);
      if (direction_ != ConvDirection::forward) step.output.stage(all.output, all.workspace, false, native);
      check(handle_.execute(step.engine, mine, native), "running a convolution");
      if (direction_ == ConvDirection::forward) {
        step.output.stage(all.output, all.workspace, true, native);
      } else if (direction_ == ConvDirection::data_gradient) {
        step.input.stage(all.input, all.workspace, true, native);
      } else {
        transfer_weights(mine.weights, shape_.type, all.weights, DType::fp32, true, stream);
      }
    }
  }

 private:
  struct Step {
    Engine engine;
    Region input;
    Region output;
    size_t engine_offset;  // In the workspace.
  };

  bool packs() const { return direction_ != ConvDirection::weight_gradient; }
  int64_t weight_bytes() const { return shape_.weight_elements() * size_of(shape_.type); }

  void transfer_weights(const void* from, DType from_type, void* to, DType to_type, bool add, Stream stream) {
    const Domain all = Domain::flat(shape_.weight_elements());
    gpu_.launch(Transfer{all, flat_view(from, from_type, all), flat_view(to, to_type, all), {}, add}, stream);
  }

  Device& gpu_;
  Handle& handle_;
  ConvShape shape_;
  ConvDirection direction_;
  std::vector<Step> steps_;
  size_t workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Convolution> make_convolution(Device& gpu, Handle& handle, const Call& whole,
                                              const std::function<Engine(const Call&)>& choose,
                                              int64_t max_call_elements) {
  return std::make_unique<CudnnConvolution>(gpu, handle, whole, choose, max_call_elements);
}

}  // namespace shardseg::cudnn
