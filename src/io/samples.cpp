#include "io/samples.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "core/half.h"

namespace shardseg::io {
namespace {

struct Half {
  uint16_t bits;
};

template <class T>
T widen(T value) {
  return value;
}

float widen(Half half) { return from_half(half.bits); }

Half to_half(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return {0x7e00};
  if (std::abs(value) >= 65520) return {static_cast<uint16_t>(sign | 0x7c00)};
  const int exponent = std::ilogb(std::max(std::abs(value), 0x1p-14F));
  const auto mantissa = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), 10 - exponent)));
  return {static_cast<uint16_t>(sign | (((exponent + 14) << 10) + mantissa))};
}

template <class T, class Real>
T narrow(Real value) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<Real>(Limits::max())) return Limits::max();
    if (value <= static_cast<Real>(Limits::min())) return Limits::min();
    return static_cast<T>(std::rint(value));
  }
}

template <class F>
auto with_type(SampleType type, F body) {
  switch (type) {
    case SampleType::uint8: return body(uint8_t{});
    case SampleType::int8: return body(int8_t{});
    case SampleType::uint16: return body(uint16_t{});
    case SampleType::int16: return body(int16_t{});
    case SampleType::uint32: return body(uint32_t{});
    case SampleType::int32: return body(int32_t{});
    case SampleType::uint64: return body(uint64_t{});
    case SampleType::int64: return body(int64_t{});
    case SampleType::float16: return body(Half{});
    case SampleType::float32: return body(float{});
    default: return body(double{});
  }
}

template <class T>
auto load(const char* bytes, bool big_endian) {
  std::array<char, sizeof(T)> word{};
  std::memcpy(word.data(), bytes, sizeof(T));
  if (big_endian) std::reverse(word.begin(), word.end());
  return widen(std::bit_cast<T>(word));
}

}  // namespace

int64_t sample_bytes(SampleType type) {
  return with_type(type, [](auto value) { return int64_t{sizeof(value)}; });
}

bool is_float(SampleType type) { return type >= SampleType::float16; }

char sample_kind(SampleType type) {
  return is_float(type) ? 'f' : with_type(type, []<class T>(T) { return std::is_signed_v<T> ? 'i' : 'u'; });
}

std::string c_type_name(SampleType type) {
  return type == SampleType::float32 ? "float" : type == SampleType::float64 ? "double" : to_string(type);
}

std::optional<SampleType> sample_type(char kind, int64_t bytes) {
  for (int index = 0; index <= static_cast<int>(SampleType::float64); ++index) {
    const auto type = static_cast<SampleType>(index);
    if (sample_kind(type) == kind && sample_bytes(type) == bytes) return type;
  }
  return std::nullopt;
}

template <class Real>
void decode_samples(const Encoding& encoding, const char* bytes, int64_t step, int64_t count, Real* values,
                    int64_t value_step) {
  const bool scaled = encoding.slope != 1 || encoding.intercept != 0;
  with_type(encoding.type, [&]<class T>(T) {
    if (!scaled && !encoding.big_endian && step == sizeof(T) && value_step == 1) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i)
        values[i] = static_cast<Real>(load<T>(bytes + i * sizeof(T), false));
      return;
    }
    for (int64_t i = 0; i < count; ++i) {
      const auto value = static_cast<double>(load<T>(bytes + i * step, encoding.big_endian));
      values[i * value_step] =
          static_cast<Real>(scaled ? value * encoding.slope + encoding.intercept : value);
    }
  });
}

int64_t whole_id(double value) {
  // A file's value scaling can leave a label a few bits off.
  constexpr double kRounding = 1e-3;
  const double nearest = std::nearbyint(value);
  if (!(std::abs(value - nearest) <= kRounding && nearest >= -0x1p63 && nearest < 0x1p64))
    throw NotWhole{value};
  return nearest < 0 ? static_cast<int64_t>(nearest) : static_cast<int64_t>(static_cast<uint64_t>(nearest));
}

void decode_samples(const Encoding& encoding, const char* bytes, int64_t step, int64_t count, int64_t* ids,
                    int64_t id_step) {
  const bool scaled = encoding.slope != 1 || encoding.intercept != 0;
  with_type(encoding.type, [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) {
      const auto value = load<T>(bytes + i * step, encoding.big_endian);
      ids[i * id_step] = std::is_integral_v<T> && !scaled
                             ? static_cast<int64_t>(value)
                             : whole_id(static_cast<double>(value) * encoding.slope + encoding.intercept);
    }
  });
}

template <class Real>
void encode_samples(SampleType type, const Real* values, int64_t count, char* bytes) {
  with_type(type, [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) {
      const T sample = narrow<T>(values[i]);
      std::memcpy(bytes + i * sizeof(T), &sample, sizeof(T));
    }
  });
}

template void decode_samples(const Encoding&, const char*, int64_t, int64_t, float*, int64_t);
template void decode_samples(const Encoding&, const char*, int64_t, int64_t, double*, int64_t);
template void encode_samples(SampleType, const float*, int64_t, char*);
template void encode_samples(SampleType, const double*, int64_t, char*);

std::string to_string(SampleType type) {
  const char kind = sample_kind(type);
  return (kind == 'f' ? "float" : kind == 'i' ? "int" : "uint") + std::to_string(8 * sample_bytes(type));
}

}  // namespace shardseg::io
