#pragma once

#include "io/arrays/attributes.h"
#include "io/row_writer.h"

namespace shardseg::io {

/// Gathers rows until a layer of chunks is complete, and hands those over.
class ChunkedWriter : public RowWriter {
 public:
  ChunkedWriter(const fs::path& path, const VolumeInfo& info, ArrayForm form);

 protected:
  /// Chunks of zeros are left out. `index` counts chunks, and `part` is what the volume has of this one.
  virtual void put_chunk(int64_t channel, const Int3& index, const Box& part) = 0;
  /// The voxels of `part` in the order of the form's axes, padded with zeros to `size`.
  std::string gather(const Box& part, const Int3& size) const;
  /// For formats that keep each chunk in a file. Makes the folders on the way.
  void put_file(const fs::path& path, std::string_view content) const;

  const ArrayForm form_;
  const Int3 chunk_;

 private:
  void put_rows(std::string_view bytes, int64_t plane, int64_t row) final;
  int64_t offset_of(int64_t depth, int64_t row, int64_t column) const;
  bool is_blank(const Box& part) const;

  int64_t sample_bytes_;
  int64_t band_rows_;
  std::string band_;  // The rows of one layer of chunks.
};

}  // namespace shardseg::io
