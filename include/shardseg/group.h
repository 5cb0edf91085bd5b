#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace shardseg {

/// Ranks that exchange host memory in blocking collectives: for set-up and results, never inside a step.
class Group {
 public:
  struct Handle;

  /// This process alone. Needs no MPI.
  Group() = default;
  explicit Group(std::shared_ptr<const Handle> handle);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  /// Null for a process alone.
  const Handle* handle() const { return handle_.get(); }

  void barrier() const;
  /// Every rank's bytes, in rank order. Their lengths may differ.
  std::vector<std::string> all_gather(const std::string& mine) const;
  std::string broadcast(std::string bytes, int root = 0) const;

  template <class T>
  std::vector<T> all_gather_value(const T& mine) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool>);
    std::vector<T> values;
    for (const std::string& bytes : all_gather({reinterpret_cast<const char*>(&mine), sizeof(T)})) {
      std::memcpy(&values.emplace_back(), bytes.data(), sizeof(T));
    }
    return values;
  }

  /// Ranks of one colour, in their present order.
  Group split(int colour) const;
  /// The ranks on this rank's machine.
  Group node() const;

 private:
  std::shared_ptr<const Handle> handle_;
  int rank_ = 0;
  int size_ = 1;
};

/// All ranks of this launch. Starts MPI if a launcher started the process, and joins it if it runs already.
class Job {
 public:
  /// What becomes of a launcher that does not fit the MPI library.
  enum class Mistakes : uint8_t { end_the_process, thrown };

  Job();
  explicit Job(Mistakes mistakes);
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const Group& world() const { return world_; }

  /// Runs `work` on all ranks. If it throws on any, all throw the first one's InputError, Error or Stopped.
  /// `world()` is then a new group, and whatever was made with the old one must not be used again.
  void together(const std::function<void()>& work);

  /// Ends every rank with `status`. However many ranks fail, one message is printed.
  [[noreturn]] static void fail(int status, const std::string& message);

 private:
  Group world_;
  bool started_mpi_ = false;
};

}  // namespace shardseg
