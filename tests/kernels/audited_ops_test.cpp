// The op suite once more, on a device that holds each op to what its `operands` declares.

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <cstring>

#include "kernels/access.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/kernel.h"
#include "tests/kernels/op_suite.h"

namespace shardseg::test {
namespace {

using kernels::Access;
using Bytes = std::vector<uint8_t>;

/// An allocation around one launch.
class Watched {
 public:
  Watched(std::byte* data, size_t size, const std::vector<Access>& accesses)
      : data_(data), before_(size), poisoned_(size, 0xff) {
    std::memcpy(before_.data(), data, size);
    const auto start = reinterpret_cast<uintptr_t>(data);
    for (const Access& access : accesses) {
      if (access.region.first() < start || access.region.end() > start + size) continue;
      ++accesses_inside;
      if (access.use == kernels::Use::lookup) poisoned_ = before_;
      access.region.all_runs([&](uintptr_t first, uintptr_t end) {
        if (access.reads()) std::memcpy(&poisoned_[first - start], &before_[first - start], end - first);
        if (access.writes()) written_.emplace_back(first - start, end - first);
        return true;
      });
    }
  }

  /// After the plain run. Sets up the second, in which all that is not declared as read is NaN.
  bool changed_only_what_it_declared() {
    after_ = content();
    Bytes allowed = before_;
    for (const auto& [first, count] : written_) std::memcpy(&allowed[first], &after_[first], count);
    fill(poisoned_);
    return allowed == after_;
  }

  /// After the second run. Leaves the first one's result.
  bool gave_the_same_again() {
    const Bytes again = content();
    fill(after_);
    for (const auto& [first, count] : written_) {
      for (size_t i = first; i < first + count; ++i) {
        if (after_[i] != before_[i] && after_[i] != again[i]) return false;
      }
    }
    return true;
  }

  size_t accesses_inside = 0;

 private:
  Bytes content() const {
    Bytes bytes(before_.size());
    std::memcpy(bytes.data(), data_, bytes.size());
    return bytes;
  }
  void fill(const Bytes& bytes) { std::memcpy(data_, bytes.data(), bytes.size()); }

  std::byte* data_;
  Bytes before_;
  Bytes poisoned_;
  Bytes after_;
  std::vector<std::pair<size_t, size_t>> written_;
};

class AuditingDevice : public Device {
 public:
  void launch(const Kernel& kernel, Stream stream) override {
    audit(kernel, kernels::accesses_of(kernel), stream);
  }

  void audit(const Kernel& kernel, const std::vector<Access>& accesses, Stream stream) {
    const char* name = std::visit([](const auto& op) { return op.kName; }, kernel.op);
    std::vector<Watched> all;
    size_t inside = 0;
    for (const auto& [allocation, size] : allocations_) {
      const Memory memory = allocation.lock();
      if (memory && size > 0) inside += all.emplace_back(memory.get(), size, accesses).accesses_inside;
    }
    ASSERT_EQ(inside, accesses.size()) << name << " declares bytes outside its memory";
    cpu_->launch(kernel, stream);
    for (Watched& one : all)
      EXPECT_TRUE(one.changed_only_what_it_declared()) << name << " writes undeclared bytes";
    cpu_->launch(kernel, stream);
    for (Watched& one : all) EXPECT_TRUE(one.gave_the_same_again()) << name << " reads undeclared bytes";
  }

  Memory allocate(size_t bytes) override {
    Memory memory = cpu_->allocate(bytes);
    allocations_.emplace_back(memory, bytes);
    return memory;
  }

  DeviceInfo info() const override { return cpu_->info(); }
  Memory allocate_pinned(size_t bytes) override { return cpu_->allocate_pinned(bytes); }
  Event create_event() override { return cpu_->create_event(); }
  void copy(void* to, const void* from, size_t bytes, CopyKind kind, Stream stream) override {
    cpu_->copy(to, from, bytes, kind, stream);
  }
  void run_on_host(std::shared_ptr<HostWork> work, Stream stream) override {
    cpu_->run_on_host(work, stream);
  }
  void record(Event event, Stream stream) override { cpu_->record(event, stream); }
  void wait(Stream stream, Event event) override { cpu_->wait(stream, event); }
  void synchronize(Event event) override { cpu_->synchronize(event); }
  void synchronize() override { cpu_->synchronize(); }
  std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction) override {
    return cpu_->plan_convolution(shape, direction);
  }
  size_t slab_bytes() const override { return cpu_->slab_bytes(); }

 private:
  std::unique_ptr<Device> cpu_ = kernels::make_cpu_device();
  std::vector<std::pair<std::weak_ptr<std::byte>, size_t>> allocations_;
};

INSTANTIATE_TEST_SUITE_P(Audited, OpTest, testing::Values([] { return std::make_unique<AuditingDevice>(); }));

TEST(Audit, FindsFalseDeclarations) {
  using kernels::Use;
  const auto audit = [](Use of_target, int64_t target_bytes) {
    AuditingDevice device;
    const DeviceArray from(device, Values(8, 1));
    const DeviceArray to(device, Values(8, 2));
    const auto all = kernels::Domain::flat(8);
    const kernels::Transfer add{.domain = all,
                                .from = flat_view(from.data(), DType::fp32, all),
                                .to = flat_view(to.data(), DType::fp32, all),
                                .add = true};
    device.audit(add, {{Use::read, {from.data(), 32}}, {of_target, {to.data(), target_bytes}}},
                 Stream::compute);
  };
  audit(Use::update, 32);
  EXPECT_NONFATAL_FAILURE(audit(Use::write, 32), "reads undeclared");
  EXPECT_NONFATAL_FAILURE(audit(Use::update, 28), "writes undeclared");
}

}  // namespace
}  // namespace shardseg::test
