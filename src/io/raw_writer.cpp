#include "io/raw_writer.h"

namespace shardseg::io {

RawWriter::RawWriter(const fs::path& path, const VolumeInfo& info, RawOutput output)
    : RowWriter(path, info),
      output_(std::move(output)),
      pending_(output_.data_file.empty() ? path : output_.data_file),
      file_(pending_.path(), path),
      sink_(make_sink(file_, output_.compression)) {
  if (!output_.data_file.empty()) return;
  if (output_.plain_header) {
    file_.write(output_.header);
  } else {
    sink_->write(output_.header);
  }
}

void RawWriter::put_rows(std::string_view bytes, int64_t /*plane*/, int64_t /*first_row*/) {
  sink_->write(bytes);
}

void RawWriter::replace_header(std::string_view header) {
  file_.seek(0);
  file_.write(header);
}

void RawWriter::finish() {
  sink_->finish();
  const bool detached = !output_.data_file.empty();
  if (output_.final_header) {
    output_.header = output_.final_header(file_.position() - (detached ? 0 : std::ssize(output_.header)));
    if (!detached) replace_header(output_.header);
  }
  file_.close();
  // An old header must never describe new voxels, so it goes first and the new one comes last.
  std::error_code ignored;
  if (detached) fs::remove(path_, ignored);
  pending_.commit();
  if (detached) write_file(path_, output_.header);
}

}  // namespace shardseg::io
