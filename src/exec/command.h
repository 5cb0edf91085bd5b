#pragma once

#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "dist/teams.h"
#include "exec/program_cost.h"
#include "kernels/access.h"
#include "kernels/kernel.h"
#include "shardseg/convolution.h"

namespace shardseg::exec {

struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};

struct PackWeights {
  Convolution* plan;
  const float* weights;
  int64_t count;
  void* packed;
};

struct Convolve {
  Convolution* plan;
  ConvShape shape;
  ConvDirection direction;
  ConvOperands operands;
};

struct AllReduce {
  dist::Team team;
  int ranks;
  float* values;
  size_t count;
  bool scatters = false;  // Each rank receives only its own share of the sums.

  void run(const dist::Teams& teams, Stream stream) const {
    if (scatters) return teams[team].reduce_scatter(values, count / ranks, stream);
    teams[team].all_reduce(values, count, stream);
  }
};

struct AllGather {
  dist::Team team;
  int ranks;
  const void* mine;
  void* all;
  size_t bytes;  // Of each rank.
};

struct Exchange {
  std::vector<Message> sends;
  std::vector<Message> receives;
  dist::Team team = dist::Team::shards;
};

/// The compute stream waits for the command whose `fork` this is.
struct Join {
  int fork;
};

/// One piece of device work, as plain data.
struct Command {
  std::variant<Kernel, Copy, PackWeights, Convolve, AllReduce, AllGather, Exchange, Join> work;
  Activity activity = Activity::compute;
  const char* scope = "";
  /// On another stream than `compute`, a command starts after all that the compute stream was given before
  /// it. Such commands are numbered from 0 in `fork`.
  Stream stream = Stream::compute;
  int fork = -1;

  const char* name() const;
  std::vector<kernels::Access> accesses() const;
};

/// Memory that a recording asked for.
struct Buffer {
  uintptr_t address = 0;
  size_t bytes = 0;
  bool constant = false;
  size_t released = SIZE_MAX;  // How many commands had been recorded when its last handle went.
};

/// What a recorder took down. Counting, checking and listing are passes over this.
struct Recording {
  std::deque<Command> commands;
  /// On made-up addresses only, where they rise and no two buffers share one.
  std::vector<Buffer> buffers;

  /// The index of the buffer nearest to a made-up address. None for memory that the recorder was handed.
  std::optional<size_t> buffer_at(uintptr_t address) const;
};

/// Made-up buffers start above all real memory, and lie so far apart that a stray access meets no other.
constexpr uintptr_t kFirstMadeUpBuffer = uintptr_t{1} << 60;
constexpr size_t kMadeUpGap = size_t{1} << 32;

/// For std::visit, with a lambda per kind of work.
template <class... Cases>
struct Match : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Match(Cases...) -> Match<Cases...>;

}  // namespace shardseg::exec
