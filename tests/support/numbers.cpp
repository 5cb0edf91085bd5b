#include "tests/support/numbers.h"

#include <bit>
#include <cmath>

#include "core/random.h"

namespace shardseg::test {
namespace {

uint16_t encode(double value, DType type) {
  if (type == DType::bf16) return std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16;
  const double size = std::abs(value);
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::ldexp(size, 10 - exponent)));
}

double decode(uint16_t bits, DType type) {
  if (type == DType::bf16) return std::bit_cast<float>(uint32_t{bits} << 16);
  const int exponent = std::max(bits >> 10 & 31, 1);
  const double finite = std::ldexp((bits & 0x7fff) - ((exponent - 1) << 10), exponent - 25);
  const double size = exponent < 31 ? finite : ((bits & 1023) == 0 ? INFINITY : NAN);
  return bits >> 15 != 0 ? -size : size;
}

}  // namespace

double rounded(double value, DType type) {
  if (type == DType::fp32 || value == 0 || !std::isfinite(value)) return static_cast<float>(value);
  const int step = type == DType::bf16 ? std::ilogb(value) - 7 : std::max(std::ilogb(value), -14) - 10;
  const double result = std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
  return type == DType::fp16 && std::abs(result) > 65504 ? value * INFINITY : result;
}

double tolerance_of(DType type) {
  if (type == DType::fp32) return 1e-5;
  return type == DType::fp16 ? 0x1p-10 : 0x1p-7;
}

Values random_values(int64_t count, uint64_t seed, DType type, double mean, double deviation) {
  Values values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = rounded(mean + deviation * Random(seed).normal(i), type);
  return values;
}

testing::AssertionResult close(const Values& actual, const Values& expected, double tolerance) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::isfinite(largest) && std::abs(actual[i] - expected[i]) <= tolerance * largest) continue;
    return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", not " << expected[i]
                                       << " within " << tolerance * largest;
  }
  return testing::AssertionSuccess();
}

DeviceArray::DeviceArray(Device& device, const Values& values, DType type)
    : device_(&device), type_(type), count_(values.size()) {
  if (type == DType::fp32) {
    memory_ = to_device(device, std::vector<float>(values.begin(), values.end()));
    return;
  }
  std::vector<uint16_t> bits(count_);
  for (size_t i = 0; i < count_; ++i) bits[i] = encode(rounded(values[i], type), type);
  memory_ = to_device(device, bits);
}

Values DeviceArray::read() const {
  if (type_ == DType::fp32) {
    std::vector<float> values(count_);
    device_->download(values.data(), data(), count_ * sizeof(float));
    return {values.begin(), values.end()};
  }
  std::vector<uint16_t> bits(count_);
  device_->download(bits.data(), data(), count_ * sizeof(uint16_t));
  Values values(count_);
  for (size_t i = 0; i < count_; ++i) values[i] = decode(bits[i], type_);
  return values;
}

}  // namespace shardseg::test
