#include <oneapi/dnnl/dnnl.hpp>

#include "kernels/cpu/convolution/cpu_convolution.h"

namespace shardseg::kernels::cpu {
namespace {

using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory::dims dims(const Int3& v) { return {v[0], v[1], v[2]}; }
dnnl::memory::dims dims(int64_t a, int64_t b, const Int3& v) { return {a, b, v[0], v[1], v[2]}; }

/// Scratch comes from the caller's arena, so running allocates nothing.
dnnl::primitive_attr attributes() {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return result;
}

/// oneDNN 3 dropped the operation descriptors that oneDNN 2 needs. `hint` is absent for the forward
/// direction.
template <class Primitive, class... Operands>
auto describe(const std::tuple<Operands...>& operands, const auto&... hint) {
  const auto make = [&](const auto&... each) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine(), each..., hint..., attributes());
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(each...), attributes(), engine(),
                                              hint...);
#endif
  };
  return std::apply(make, operands);
}

int64_t layout_number(const Desc& layout) {
  static std::vector<Desc> known;
  const auto found = std::find(known.begin(), known.end(), layout);
  const int64_t number = found - known.begin();
  if (found == known.end()) known.push_back(layout);
  return number;
}

/// oneDNN 2.6's fast weight gradients read outside their buffers for some of these shapes, and go wrong.
bool has_unusual_window(const ConvShape& shape) {
  const auto largest = [](const Int3& v) { return std::max({v[0], v[1], v[2]}); };
  return largest(shape.dilation) > 1 || largest(shape.stride) > 2 ||
         (largest(shape.stride) > 1 && largest(shape.kernel) > 3);
}

/// Activations stay NDHWC, so they are never reordered. oneDNN chooses the weights' layout.
class DirectConvolution : public Convolution {
 public:
  DirectConvolution(const ConvShape& s, ConvDirection direction) : direction_(direction), stream_(engine()) {
    const Type type = s.type == DType::bf16 ? Type::bf16 : Type::f32;
    const auto filter = dims(s.out_channels, s.in_channels, s.kernel);
    const Desc input(dims(s.samples, s.in_channels, s.input), type, Tag::ndhwc);
    const Desc output(dims(s.samples, s.out_channels, s.output), type, Tag::ndhwc);
    const Int3 gaps = per_axis([&](int a) { return s.dilation[a] - 1; });
    const auto operands = [&](Type weight_type, Tag layout = Tag::any) {
      return std::tuple(dnnl::algorithm::convolution_direct, input, Desc(filter, weight_type, layout), output,
                        dims(s.stride), dims(gaps), dims(s.pad_low), dims(s.pad_high()));
    };
    const auto forward = describe<dnnl::convolution_forward>(
        std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training), operands(type)));
    Desc weights;
    if (direction == ConvDirection::forward) {
      plan_ = forward;
      weights = forward.weights_desc();
      names_ = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
    } else if (direction == ConvDirection::data_gradient) {
      plan_ = describe<dnnl::convolution_backward_data>(operands(type), forward);
      weights = plan_.weights_desc(0);
      names_ = {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST};
    } else {
      // The fast kernels want blocked weights, so a plain layout selects the one built on matrix products.
      const Tag layout = has_unusual_window(s) ? Tag::dhwio : Tag::any;
      plan_ = describe<dnnl::convolution_backward_weights>(operands(Type::f32, layout), forward);
      weights = plan_.diff_weights_desc(0);
      names_ = {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST};
    }
    input_ = unbound(input);
    output_ = unbound(output);
    weights_ = unbound(weights);
    scratch_ = unbound(plan_.scratchpad_desc());
    master_ = unbound(Desc(filter, Type::f32, Tag::odhwi));
    weight_bytes_ = round_up(static_cast<int64_t>(weights.get_size()), 256);
    layout_ = layout_number(weights);
  }

  size_t workspace_bytes() const override {
    return (learns() ? weight_bytes_ : 0) + plan_.scratchpad_desc().get_size();
  }
  size_t packed_bytes() const override { return learns() ? 0 : weight_bytes_; }
  int64_t packed_layout() const override { return layout_; }

  void pack(const float* weights, void* packed, Stream /*stream*/) override {
    master_.set_data_handle(const_cast<float*>(weights));
    weights_.set_data_handle(packed);
    if (!reorder_) reorder_ = dnnl::reorder(master_, weights_);
    reorder_.execute(stream_, master_, weights_);
  }

  void run(const ConvOperands& operands, Stream /*stream*/) override {
    input_.set_data_handle(operands.input);
    output_.set_data_handle(operands.output);
    weights_.set_data_handle(learns() ? operands.workspace : operands.weights);
    scratch_.set_data_handle(static_cast<std::byte*>(operands.workspace) + (learns() ? weight_bytes_ : 0));
    // Code is generated on first use, so that planning alone stays quick.
    if (!primitive_) {
      primitive_ = dnnl::primitive(plan_.get());
      arguments_ = {
          {names_[0], input_}, {names_[1], weights_}, {names_[2], output_}, {DNNL_ARG_SCRATCHPAD, scratch_}};
    }
    primitive_.execute(stream_, arguments_);
    if (learns()) add_to_gradient(operands.weights);
    stream_.wait();
  }

 private:
  static dnnl::memory unbound(const Desc& desc) { return {desc, engine(), nullptr}; }
  bool learns() const { return direction_ == ConvDirection::weight_gradient; }

  void add_to_gradient(void* gradient) {
    master_.set_data_handle(gradient);
    if (!reorder_) {
      dnnl::post_ops add;
      add.append_sum();
      dnnl::primitive_attr adding;
      adding.set_post_ops(add);
      reorder_ = dnnl::reorder(weights_, master_, adding);
    }
    reorder_.execute(stream_, weights_, master_);
  }

  ConvDirection direction_;
  dnnl::stream stream_;
  dnnl::primitive_desc_base plan_;
  dnnl::primitive primitive_;
  dnnl::reorder reorder_;
  dnnl::memory input_, output_, weights_, scratch_, master_;
  std::array<int, 3> names_{};
  std::unordered_map<int, dnnl::memory> arguments_;
  size_t weight_bytes_ = 0;
  int64_t layout_ = 0;
};

}  // namespace

/// oneDNN 2.6's weight gradient writes in front of its buffer if the input is lower than the kernel.
bool direct_bf16_is_sound(const ConvShape& shape, ConvDirection direction) {
  return direction != ConvDirection::weight_gradient ||
         (shape.input[1] >= shape.kernel[1] && !has_unusual_window(shape));
}

std::unique_ptr<Convolution> plan_direct(const ConvShape& shape, ConvDirection direction) {
  return std::make_unique<DirectConvolution>(shape, direction);
}

}  // namespace shardseg::kernels::cpu
