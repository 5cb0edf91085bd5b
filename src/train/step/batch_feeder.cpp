#include "train/step/batch_feeder.h"

#include "core/stopwatch.h"

namespace shardseg::training {

BatchFeeder::BatchFeeder(Device& device, size_t bytes, const ReadAhead& ahead, BatchSource source)
    : device_(device),
      reader_(device, bytes, ahead, std::move(source)),
      uploaded_(device.allocate(bytes)),
      upload_done_(device.create_event()),
      consumed_(device.create_event()) {}

void BatchFeeder::upload(int64_t pass) {
  // The buffer of a batch that is dropped must not be filled again while it travels.
  if (uploaded_pass_) device_.synchronize(upload_done_);
  const Stopwatch watch;
  const std::span<const std::byte> batch = reader_.take(pass);
  waited_ += watch.seconds();
  device_.wait(Stream::upload, consumed_);
  device_.copy(uploaded_.get(), batch.data(), batch.size(), CopyKind::to_device, Stream::upload);
  device_.record(upload_done_, Stream::upload);
  uploaded_pass_ = pass;
  uploaded_bytes_ = batch.size();
}

void BatchFeeder::deliver(int64_t pass, std::byte* destination) {
  if (uploaded_pass_ != pass) upload(pass);
  device_.wait(Stream::compute, upload_done_);
  device_.copy(destination, uploaded_.get(), uploaded_bytes_, CopyKind::on_device, Stream::compute);
  device_.record(consumed_, Stream::compute);
  // The upload began with the previous pass, so this leaves the host nearly a pass ahead of the device.
  device_.synchronize(upload_done_);
  reader_.release();
  uploaded_pass_.reset();
}

}  // namespace shardseg::training
