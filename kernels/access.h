#pragma once

#include <vector>

#include "kernels/op.h"

namespace shardseg {
struct Kernel;
}

namespace shardseg::kernels {

/// Bytes of device memory: runs of adjacent ones, repeated along up to four axes. Two views of the same bytes
/// give equal regions, however they mirror or repeat them.
class Region {
 public:
  Region(const void* data, int64_t bytes);
  Region(const View& view, const Domain& domain);

  uintptr_t first() const { return first_; }
  /// Just past the last byte.
  uintptr_t end() const;
  int64_t bytes() const;

  /// Whether `holds(first, end)` for every run. It stops at the first that fails.
  template <class Test>
  bool all_runs(Test holds) const {
    return all_runs(holds, first_, std::ssize(axes_) - 1);
  }

  bool operator==(const Region&) const = default;

 private:
  struct Axis {
    int64_t count = 1;
    int64_t stride = 0;

    bool operator==(const Axis&) const = default;
  };

  template <class Test>
  bool all_runs(Test& holds, uintptr_t from, int64_t axis) const {
    if (axis < 0) return holds(from, from + run_);
    for (int64_t i = 0; i < axes_[axis].count; ++i) {
      if (!all_runs(holds, from + i * axes_[axis].stride, axis - 1)) return false;
    }
    return true;
  }

  uintptr_t first_;
  int64_t run_;
  std::array<Axis, 4> axes_{};  // By rising stride.
};

enum class Use : uint8_t {
  read,
  write,
  update,
  lookup,    // Reads anywhere in the table that starts here, as the data decide.
  workspace  // Holds nothing of use before or after the command, and is no operand.
};

struct Access {
  Use use;
  Region region;

  bool reads() const { return use != Use::write && use != Use::workspace; }
  bool writes() const { return use != Use::read && use != Use::lookup; }
  bool operator==(const Access&) const = default;
};

/// What an op's `operands` talks to. Null and empty operands are left out, and so are repeats.
class Operands {
 public:
  explicit Operands(const Domain& of_op = {}) : domain(of_op) {}

  void reads(const View& view) { reads(view, domain); }
  void writes(const View& view) { writes(view, domain); }
  void updates(const View& view) { updates(view, domain); }

  void reads(const View& view, const Domain& over) { add(Use::read, view, over); }
  void writes(const View& view, const Domain& over) { add(Use::write, view, over); }
  void updates(const View& view, const Domain& over) { add(Use::update, view, over); }

  template <class T>
  void reads(const T* values, int64_t count = 1) {
    add(Use::read, values, count * sizeof(T));
  }
  template <class T>
  void writes(T* values, int64_t count = 1) {
    add(Use::write, values, count * sizeof(T));
  }
  template <class T>
  void updates(T* values, int64_t count = 1) {
    add(Use::update, values, count * sizeof(T));
  }
  template <class T>
  void looks_up(const T* table) {
    add(Use::lookup, table, sizeof(T));
  }

  void add(Use use, const void* data, size_t bytes);

  Domain domain;
  std::vector<Access> accesses;

 private:
  void add(Use use, const View& view, const Domain& over);
  void add(const Access& access);
};

std::vector<Access> accesses_of(const Kernel& kernel);

}  // namespace shardseg::kernels
