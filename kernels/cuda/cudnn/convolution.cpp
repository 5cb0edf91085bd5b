#include "kernels/cuda/cudnn/convolution.h"

#include "kernels/cuda/streams.h"
#include "kernels/kernel.h"

namespace shardseg::kernels::cudnn {
namespace {

constexpr int64_t kAlignment = 256;

/// A piece's share of the input or output. Unless that is contiguous, it travels through the workspace.
class Region {
 public:
  /// Takes what it needs of the workspace from `used` on.
  Region(const Tensor& whole, const Piece& piece, const Box& box, const Box& padded, size_t& used)
      : whole_(whole),
        part_{nullptr, whole.type, piece.shape.samples, padded, whole.channels},
        box_(box),
        first_sample_(piece.first_sample),
        staged_(box != whole.box.planes(box.low[0], box.high[0]) || padded != box),
        staged_at_(used) {
    if (staged_) used += round_up(static_cast<int64_t>(part_.bytes()), kAlignment);
  }

  void* address(void* operand, void* workspace) const {
    if (staged_) return static_cast<std::byte*>(workspace) + staged_at_;
    return in(whole_, operand).view(part_.box.low, first_sample_).data;
  }

  /// Into the workspace, or `back` out of it.
  void stage(Device& gpu, void* operand, void* workspace, bool back, Stream stream) const {
    if (!staged_) return;
    const Tensor part = in(part_, address(operand, workspace));
    if (!back && box_ != part.box) gpu.launch(Fill{domain_of(part), part.view()}, stream);
    View from = in(whole_, operand).view(box_.low, first_sample_);
    View to = part.view(box_.low);
    if (back) std::swap(from, to);
    gpu.launch(Transfer{{part.samples, box_.size(), part.channels}, from, to}, stream);
  }

 private:
  static Tensor in(Tensor tensor, void* memory) {
    tensor.data = memory;
    return tensor;
  }

  Tensor whole_;
  Tensor part_;
  Box box_;
  int64_t first_sample_;
  bool staged_;
  size_t staged_at_;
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
      const Region in(input, piece, piece.input, piece.padded_input, used);
      const Region out(output, piece, piece.output, piece.output, used);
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
        step.input.stage(gpu_, all.input, all.workspace, false, stream);
      if (direction_ != ConvDirection::forward)
        step.output.stage(gpu_, all.output, all.workspace, false, stream);
      check(handle_.execute(step.engine, mine, native), "running a convolution");
      if (direction_ == ConvDirection::forward) {
        step.output.stage(gpu_, all.output, all.workspace, true, stream);
      } else if (direction_ == ConvDirection::data_gradient) {
        step.input.stage(gpu_, all.input, all.workspace, true, stream);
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

}  // namespace shardseg::kernels::cudnn
