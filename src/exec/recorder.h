#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "dist/teams.h"
#include "exec/arena.h"
#include "exec/convolution_cache.h"
#include "exec/program_cost.h"
#include "shardseg/device.h"

namespace shardseg::kernels {
struct Transfer;
}

namespace shardseg::exec {

struct Recording;

/// A tensor in the arena. Its memory is free for others once the last copy of this handle is gone.
struct OwnedTensor : Tensor {
  Memory memory;
};

/// Stands for memory outside the arena while that is only planned. Nothing reads through it.
inline std::byte* planning_address() { return reinterpret_cast<std::byte*>(uintptr_t{1} << 46); }

/// Takes down device work as commands. The code that feeds it runs twice, and must do the same both times:
/// first with made-up addresses, to learn how long each buffer lives, and then with the packed arena's.
///
/// Buffers are reused in the compute stream's order. Keep one until its last command is recorded, and one
/// that another stream uses until the compute stream has waited for that use.
class Recorder {
 public:
  /// Where the second run finds its memory.
  struct Target {
    Device& device;
    std::byte* arena;
    const std::vector<Lifetime>& planned;
    const ArenaLayout& layout;
    std::map<std::string, Memory>& constants;
  };

  Recorder(ConvolutionCache& convolutions, const dist::ProcessGrid& grid, Target* target);

  const dist::ProcessGrid& grid() const { return grid_; }
  int size(dist::Team team) const { return team == dist::Team::shards ? grid_.shard_count() : grid_.ranks(); }
  int rank_in(dist::Team team) const { return team == dist::Team::shards ? grid_.shard() : grid_.rank; }
  ConvolutionCache& convolutions() { return convolutions_; }

  /// Arena memory, with any content.
  Memory scratch(size_t bytes);
  std::shared_ptr<float> floats(int64_t count);
  OwnedTensor tensor(DType type, int64_t samples, const Box& box, int64_t channels);
  /// Device memory that is filled at set-up and never changes.
  template <class T>
  const T* constant(const std::vector<T>& values) {
    return static_cast<const T*>(constant(values.data(), values.size() * sizeof(T)));
  }

  /// Names the work that follows, for profiles.
  void scope(const std::string& name);

  void launch(const Kernel& kernel);
  /// In one launch. None may touch what another writes.
  void launch_together(std::vector<kernels::Transfer> parts);
  void zero(const Tensor& tensor);
  void zero(float* values, int64_t count);
  void copy(void* to, const void* from, size_t bytes);
  /// `convolution` is one of `convolutions()`.
  void pack(Convolution& convolution, const float* weights, void* packed);
  void convolve(const ConvShape& shape, ConvDirection direction, const ConvOperands& operands);

  /// These run on the compute stream, except where the activity is `halo` or `gradient`: those fork their own
  /// stream from it, and return what `join` waits for. That event is the recorder's own, and no device's.
  Event all_reduce(dist::Team team, float* values, size_t count, Activity activity);
  /// `count` is a multiple of the team's size, and each rank receives its share of the sums.
  Event reduce_scatter(dist::Team team, float* values, size_t count, Activity activity);
  Event all_gather(dist::Team team, const void* mine, void* all, size_t bytes, Activity activity);
  Event exchange(std::vector<Message> sends, std::vector<Message> receives,
                 dist::Team team = dist::Team::shards, Activity activity = Activity::halo);
  void join(Event done, Activity activity);

  const std::vector<Lifetime>& lifetimes() const;
  /// Hands over what was recorded. Call it last.
  Recording finish();

 private:
  /// Shared with the handles, which may outlive the recorder.
  struct State;

  const void* constant(const void* values, size_t bytes);
  std::byte* make_up_buffer(size_t bytes, bool constant);
  template <class Work>
  Event add(Work work, Activity activity = Activity::compute);

  ConvolutionCache& convolutions_;
  dist::ProcessGrid grid_;
  Target* target_;
  std::shared_ptr<State> state_;
  const char* scope_ = "";
  int forks_ = 0;
};

}  // namespace shardseg::exec
