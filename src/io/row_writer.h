#pragma once

#include "core/files.h"
#include "io/volume.h"

namespace shardseg::io {

/// What all writers share: it counts the rows, and converts them to the stored type.
class RowWriter : public VolumeWriter {
 public:
  RowWriter(fs::path path, VolumeInfo info) : path_(std::move(path)), info_(std::move(info)) {}

  void append(const float* values, int64_t rows) final;
  void append(const double* values, int64_t rows) final;
  void commit() final;

 protected:
  /// Whole rows of one plane. `plane` counts through all channels.
  virtual void put_rows(std::string_view bytes, int64_t plane, int64_t first_row) = 0;
  virtual void finish() = 0;

  const fs::path path_;
  const VolumeInfo info_;

 private:
  template <class T>
  void append_as(const T* values, int64_t rows);
  int64_t all_rows() const { return info_.channels * info_.shape[0] * info_.shape[1]; }

  int64_t rows_done_ = 0;
  std::string buffer_;
};

}  // namespace shardseg::io
