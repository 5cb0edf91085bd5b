#include "tests/support/random_graph.h"

#include "core/json.h"
#include "core/random.h"

namespace shardseg::test {
namespace {

constexpr Int3 kOne{1, 1, 1};

/// Each call takes a layer that has its level's size, and returns one.
class Generator {
 public:
  Generator(uint64_t seed, const GraphChoices& choices)
      : random_(Random(seed).fork("graph")), choices_(choices) {}

  RandomGraph write() {
    strides_ = {triple(1, 3), triple(1, 2)};
    strides_.resize(between(1, 2));
    Int3 patch = triple(3, 4);
    for (const Int3& stride : strides_) patch = per_axis([&](int a) { return patch[a] * stride[a]; });
    head(level(convolution(chance(4) ? simple({"image", 1}) : Value{"image", 1}, kOne, false), 0));
    return {dump_json({{"layers", layers_}, {"outputs", outputs_}}), patch};
  }

 private:
  struct Value {
    std::string name;
    int64_t channels = 0;
  };

  int64_t between(int64_t least, int64_t most) { return least + random_.below(draws_++, most - least + 1); }
  bool chance(int64_t one_in) { return between(1, one_in) == 1; }
  Int3 triple(int64_t least, int64_t most) {
    return {between(least, most), between(least, most), between(least, most)};
  }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[between(0, std::ssize(options) - 1)];
  }

  Value add(const char* kind, const std::vector<Value>& inputs, Json keys = Json::object()) {
    Value result{kind + std::to_string(layers_.size()), inputs[0].channels};
    if (keys.contains("channels") && keys["channels"].is_number()) result.channels = keys["channels"];
    keys["name"] = result.name;
    keys["kind"] = kind;
    for (const Value& input : inputs) keys["inputs"].push_back(input.name);
    layers_.push_back(std::move(keys));
    return result;
  }

  void head(const Value& x) {
    outputs_.insert(outputs_.begin(),
                    add("conv", {x}, {{"channels", "outputs"}, {"kernel", pick({1, 1, 3})}}).name);
  }

  /// `total` voxels, dealt out to the two sides of each axis.
  Json sides(const Int3& total) {
    Json padding = Json::array();
    for (const int64_t both : total) {
      const int64_t low = between(0, both);
      padding.push_back(std::array{low, both - low});
    }
    return padding;
  }

  /// Takes away the voxels that `x` has over its level's size, or adds those that it lacks.
  Value trim(Value x, const Int3& extra) {
    const Int3 lacking = per_axis([&](int a) { return std::max<int64_t>(-extra[a], 0); });
    const Int3 over = per_axis([&](int a) { return std::max<int64_t>(extra[a], 0); });
    if (lacking != Int3{}) x = add("pad", {x}, {{"padding", sides(lacking)}});
    return over != Int3{} ? add("crop", {x}, {{"padding", sides(over)}}) : x;
  }

  Value convolution(const Value& x, const Int3& stride, bool transposed) {
    const int64_t groups = chance(2) ? 1 : (x.channels % 2 == 0 && chance(2) ? 2 : x.channels);
    const int64_t channels = groups == 1 ? pick({3, 4, 8, 10}) : groups * (groups == 2 ? between(2, 4) : 1);
    const bool usual = chance(2);
    const Int3 kernel = usual ? (transposed ? stride : Int3{3, 3, 3}) : triple(1, 4);
    const Int3 dilation = usual || chance(2) ? kOne : triple(1, 2);
    Int3 padding{};
    Int3 extra{};
    for (int a = 0; a < 3; ++a) {
      const int64_t span = (kernel[a] - 1) * dilation[a] + 1;
      if (transposed) {
        padding[a] = usual ? 0 : between(0, std::min<int64_t>(span, 2));
        extra[a] = span - stride[a] - padding[a];
      } else {
        padding[a] = usual ? 2 : between(std::max<int64_t>(span - 2, 0), span);
        extra[a] = floor_div(padding[a] - span, stride[a]) + 1;
      }
    }
    const Json keys{
        {"channels", channels}, {"groups", groups},
        {"kernel", kernel},     {"stride", stride},
        {"dilation", dilation}, {"bias", chance(2)},
        {"init", "he"},         {"padding", usual && !transposed ? Json("same") : sides(padding)}};
    const Value result = add(transposed ? "conv_transpose" : "conv", {x}, keys);
    return trim(chance(2) ? norm(result) : result, extra);
  }

  Value norm(const Value& x) {
    Json keys{{"norm", choices_.local ? "batch" : pick({"batch", "instance", "group"})},
              {"affine", !chance(4)}};
    if (keys["norm"] == "group") keys["groups"] = x.channels % 2 == 0 ? 2 : 1;
    return add("norm", {x}, keys);
  }

  Value pool(const Value& x, const Int3& stride) {
    const Int3 kernel = chance(2) ? stride : triple(1, 3);
    const bool padded = kernel != stride;
    const Int3 padding = per_axis([&](int a) { return padded ? kernel[a] / 2 : 0; });
    const char* kind = choices_.smooth || chance(2) ? "avg_pool" : "max_pool";
    return trim(add(kind, {x}, {{"kernel", kernel}, {"stride", stride}, {"padding", padding}}),
                per_axis([&](int a) { return floor_div(2 * padding[a] - kernel[a], stride[a]) + 1; }));
  }

  /// One without a window.
  Value simple(const Value& x) {
    switch (between(0, choices_.smooth ? 3 : 6)) {
      case 0: return norm(x);
      case 1: return add("dropout", {x}, {{"rate", 0.2}, {"whole_channels", chance(3)}});
      case 2:
      case 3: return add(pick({"gelu", "silu"}), {x});
      case 4: return add("prelu", {x}, {{"shared", chance(2)}});
      default: return add(pick({"relu", "leaky_relu"}), {x});
    }
  }

  Value join(const Value& a, Value b) {
    if (chance(2)) return {add("concat", {a, b}).name, a.channels + b.channels};
    if (a.channels != b.channels) b = add("conv", {b}, {{"channels", a.channels}, {"kernel", 1}});
    return add("add", {a, b});
  }

  Value blocks(Value x) {
    const Value start = x;
    for (int64_t count = between(1, 3); count > 0; --count)
      x = chance(2) ? simple(x) : (chance(4) ? pool(x, kOne) : convolution(x, kOne, chance(5)));
    return chance(3) ? join(start, x) : x;
  }

  Value level(Value x, size_t depth) {
    x = blocks(x);
    if (depth == strides_.size()) return x;
    const Int3& stride = strides_[depth];
    Value coarse = level(chance(2) ? pool(x, stride) : convolution(x, stride, false), depth + 1);
    if (chance(3)) head(coarse);
    coarse = chance(3)
                 ? add("upsample", {coarse}, {{"factor", stride}, {"mode", pick({"nearest", "trilinear"})}})
                 : convolution(coarse, stride, true);
    return blocks(chance(2) ? join(coarse, x) : join(x, coarse));
  }

  Random random_;
  GraphChoices choices_;
  uint64_t draws_ = 0;
  std::vector<Int3> strides_;
  Json layers_ = Json::array();
  std::vector<std::string> outputs_;
};

}  // namespace

RandomGraph random_graph(uint64_t seed, const GraphChoices& choices) {
  return Generator(seed, choices).write();
}

Int3 random_shards(uint64_t seed, int count) {
  const Random random = Random(seed).fork("shards");
  Int3 shards{1, 1, 1};
  for (int factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) shards[random.below(count, 3)] *= factor;
  }
  return shards;
}

}  // namespace shardseg::test
