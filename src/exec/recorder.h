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

namespace shardseg::exec {

/// A tensor in the arena. Its memory is free for others once the last copy of this handle is gone.
struct OwnedTensor : Tensor {
  Memory memory;
};

/// Stands for any address while memory is only planned. Nothing reads through it.
inline std::byte* planning_address() { return reinterpret_cast<std::byte*>(uintptr_t{1} << 46); }

/// Takes down device work as commands. The code that feeds it runs twice, and must do the same both times:
/// first with made-up addresses, to learn how long each buffer lives, and then with the packed arena's.
///
/// Buffers are reused in the compute stream's order. Keep one that another stream uses until the compute
/// stream has waited for that use.
class Recorder {
 public:
  struct Command {
    std::function<void()> enqueue;
    Activity activity;
    const char* scope;
    const char* name;
  };
  /// What the second run records for, and what it leaves behind.
  struct Target {
    Device& device;
    const dist::Teams& teams;
    std::byte* arena;
    const ArenaLayout& layout;
    std::vector<Command>& commands;
    std::map<std::string, Memory>& constants;
  };

  Recorder(ConvolutionCache& convolutions, const dist::ProcessGrid& grid, Target* target);

  const dist::ProcessGrid& grid() const { return grid_; }
  int size(dist::Team team) const { return team == dist::Team::shards ? grid_.shard_count() : grid_.ranks(); }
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
  void zero(const Tensor& tensor);
  void zero(float* values, int64_t count);
  void copy(void* to, const void* from, size_t bytes);
  void pack(Convolution& convolution, const float* weights, void* packed);
  void convolve(const ConvShape& shape, ConvDirection direction, const ConvOperands& operands);

  /// These run on the compute stream, except where the activity is `halo` or `gradient`: those fork their own
  /// stream from it, and return the event that `join` waits for.
  Event all_reduce(dist::Team team, float* values, size_t count, Activity activity);
  Event all_gather(dist::Team team, const void* mine, void* all, size_t bytes, Activity activity);
  Event exchange(std::vector<Message> sends, std::vector<Message> receives);
  void join(Event done, Activity activity);

  /// After the first run.
  const std::vector<Lifetime>& lifetimes() const { return state_->lifetimes; }
  const ProgramCost& cost() const { return cost_; }

 private:
  /// Shared with the handles, which may outlive the recorder.
  struct State {
    std::vector<Lifetime> lifetimes;
    size_t clock = 0;
  };

  const void* constant(const void* values, size_t bytes);
  void add(Activity activity, const char* name, std::function<void()> enqueue);
  Event communicate(dist::Team team, Activity activity, const char* name, size_t bytes,
                    std::function<void(Communicator&, Stream)> call);

  ConvolutionCache& convolutions_;
  dist::ProcessGrid grid_;
  Target* target_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  ProgramCost cost_;
  const char* scope_ = "";
};

}  // namespace shardseg::exec
