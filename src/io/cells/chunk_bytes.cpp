#include "io/cells/chunk_bytes.h"

#include "core/voxels.h"

namespace shardseg::io {

ChunkBytes::ChunkBytes(const ArrayForm& form, SampleType type, const Int3& size) : type_(type) {
  for (auto letter = form.letters.rbegin(); letter != form.letters.rend() && *letter != 'c'; ++letter) {
    strides_['z' - *letter] = count_;
    count_ *= size['z' - *letter];
  }
}

std::string ChunkBytes::encode(const Box& part, const std::vector<double>& values, double padding) const {
  std::vector<double> arranged(count_, padding);
  const double* from = values.data();
  const int64_t width = part.size()[2];
  for_each_row(part, [&](int64_t d, int64_t h) {
    double* row = &arranged[row_at(part, d, h)];
    for (int64_t w = 0; w < width; ++w) row[w * strides_[2]] = *from++;
  });
  std::string bytes(count_ * sample_bytes(type_), '\0');
  encode_samples(type_, arranged.data(), count_, bytes.data());
  return bytes;
}

void ChunkBytes::decode(const Box& part, const char* bytes, const Box& box, double* values) const {
  const int64_t each = sample_bytes(type_);
  for_each_row(part, [&](int64_t d, int64_t h) {
    decode_samples({type_}, bytes + row_at(part, d, h) * each, strides_[2] * each, part.size()[2],
                   values + offset_in(box, {d, h, part.low[2]}));
  });
}

}  // namespace shardseg::io
