#include "io/row_writer.h"

#include "core/fail.h"
#include "core/stop.h"
#include "io/samples.h"

namespace shardseg::io {

void RowWriter::append(const float* values, int64_t rows) { append_as(values, rows); }
void RowWriter::append(const double* values, int64_t rows) { append_as(values, rows); }

template <class T>
void RowWriter::append_as(const T* values, int64_t rows) {
  if (rows > all_rows() - rows_done_) fail("{} was given more than its {} rows.", path_.string(), all_rows());
  const int64_t height = info_.shape[1];
  const int64_t width = info_.shape[2];
  const int64_t at_once = ceil_div(1 << 16, width);
  while (rows > 0) {
    stop_if_requested();
    const int64_t count = std::min({rows, at_once, height - rows_done_ % height});
    buffer_.resize(count * width * sample_bytes(info_.type));
    encode_samples(info_.type, values, count * width, buffer_.data());
    put_rows(buffer_, rows_done_ / height, rows_done_ % height);
    values += count * width;
    rows -= count;
    rows_done_ += count;
  }
}

void RowWriter::commit() {
  if (rows_done_ != all_rows())
    fail("{} was given {} of its {} rows.", path_.string(), rows_done_, all_rows());
  finish();
}

}  // namespace shardseg::io
