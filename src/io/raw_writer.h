#pragma once

#include <functional>

#include "io/bytes/sink.h"
#include "io/row_writer.h"

namespace shardseg::io {

/// What goes before the voxels of a file that holds them in one piece.
struct RawOutput {
  std::string header;
  Compression compression = Compression::none;
  bool plain_header = false;  // The compression starts after the header.
  fs::path data_file;         // If given, the voxels go there, and the header alone into the named file.
  /// For a plain header that states how many bytes the voxels take. It must be as long as `header`.
  std::function<std::string(int64_t)> final_header;
};

class RawWriter : public RowWriter {
 public:
  RawWriter(const fs::path& path, const VolumeInfo& info, RawOutput output);

 protected:
  void put_rows(std::string_view bytes, int64_t plane, int64_t first_row) override;
  void finish() override;
  /// Before `finish`, and only without compression.
  void replace_header(std::string_view header);

 private:
  RawOutput output_;
  PendingPath pending_;
  OutputFile file_;
  std::unique_ptr<ByteSink> sink_;
};

}  // namespace shardseg::io
