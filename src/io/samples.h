#pragma once

#include <bit>

#include "io/volume.h"

namespace shardseg::io {

static_assert(std::endian::native == std::endian::little, "The formats are written for little-endian hosts");

/// How a file stores one value.
struct Encoding {
  SampleType type = SampleType::float32;
  bool big_endian = false;
  double slope = 1;
  double intercept = 0;
};

int64_t sample_bytes(SampleType type);
bool is_float(SampleType type);
/// `kind` is NumPy's: 'u', 'i' or 'f'.
std::optional<SampleType> sample_type(char kind, int64_t bytes);
char sample_kind(SampleType type);
/// "uint8", "float" or "double", as NRRD and OME spell it.
std::string c_type_name(SampleType type);

/// Converts `count` values that lie `step` bytes apart into floats that lie `value_step` floats apart.
/// T is float or double.
template <class T>
void decode_samples(const Encoding& encoding, const char* bytes, int64_t step, int64_t count, T* values,
                    int64_t value_step = 1);
/// The same as VolumeReader::read_ids has them.
void decode_samples(const Encoding& encoding, const char* bytes, int64_t step, int64_t count, int64_t* ids,
                    int64_t id_step = 1);
/// Throws NotWhole.
int64_t whole_id(double value);
/// Little-endian. Integers are rounded and clamped, and NaN becomes 0.
template <class T>
void encode_samples(SampleType type, const T* values, int64_t count, char* bytes);

}  // namespace shardseg::io
