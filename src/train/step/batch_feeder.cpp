#include "train/step/batch_feeder.h"

#include "core/stopwatch.h"

namespace shardseg::training {

BatchFeeder::BatchFeeder(Device& device, size_t bytes, BatchSource source)
    : device_(device),
      bytes_(bytes),
      source_(std::move(source)),
      pinned_(device.allocate_pinned(bytes)),
      uploaded_(device.allocate(bytes)),
      upload_done_(device.create_event()),
      consumed_(device.create_event()) {}

void BatchFeeder::start_reading(int64_t pass) {
  if (reading_.valid()) reading_.get();
  device_.synchronize(upload_done_);
  next_ = pass;
  reading_ = std::async(std::launch::async, source_, pass, pinned_.get());
}

void BatchFeeder::upload_next() {
  const Stopwatch watch;
  reading_.get();
  waited_ += watch.seconds();
  device_.wait(Stream::upload, consumed_);
  device_.copy(uploaded_.get(), pinned_.get(), bytes_, CopyKind::to_device, Stream::upload);
  device_.record(upload_done_, Stream::upload);
}

void BatchFeeder::deliver(int64_t pass, std::byte* destination) {
  if (pass != next_) start_reading(pass);
  if (reading_.valid()) upload_next();
  device_.wait(Stream::compute, upload_done_);
  device_.copy(destination, uploaded_.get(), bytes_, CopyKind::on_device, Stream::compute);
  device_.record(consumed_, Stream::compute);
  start_reading(pass + 1);
}

}  // namespace shardseg::training
