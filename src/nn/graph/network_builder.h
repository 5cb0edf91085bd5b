#pragma once

#include <map>

#include "nn/graph/entry.h"
#include "nn/graph/network.h"
#include "nn/graph/operation.h"

namespace shardseg::nn {

class NetworkBuilder;

/// By the name of each kind of layer, what reads an entry's keys and adds it to the network. Every file
/// NAME.cpp in nn/layers defines `void add_NAME_kinds(Kinds&)`, and the build finds it there.
using Kinds = std::map<std::string, void (*)(Entry&, NetworkBuilder&)>;

/// Turns a graph's entries into layers, one after another. The calls here are about the entry at hand.
class NetworkBuilder {
 public:
  static Network build(const Json& graph, int64_t channels, int64_t outputs,
                       const std::vector<std::string>& frozen);

  /// What the data set asks the heads for.
  int64_t outputs() const { return outputs_; }
  const Layer& operator[](int layer) const { return network_.layers[layer]; }

  /// The entry's one input, as a layer with padded channels.
  int input();
  /// Two or more of those, of one size.
  std::vector<int> inputs();
  /// The one input, as the layers whose channels make it up. That spares the copy of a concatenation. Only
  /// here can the image itself come up, whose channels are not padded, and only alone.
  std::vector<int> input_parts();

  /// Its name follows the entry's, and it is frozen with the entry. Returns its index.
  int add_parameter(Parameter parameter);
  /// The entry becomes a layer. Its size follows from the operation's window.
  Layer& append(std::vector<int> inputs, int64_t channels, std::shared_ptr<const Operation> operation);
  /// The entry becomes the concatenation of its inputs, which is not stored unless a reader needs it whole.
  void concatenate();
  /// The entry becomes a part of the epilogue that is returned: its input's, if `fits` it and nothing else
  /// reads the input, and else that of a new layer which passes the input on.
  Epilogue& extend_epilogue(const std::function<bool(const Layer&)>& fits);

  bool is_frozen() const { return entry_is_frozen_; }
  void make_random() { network_.is_random = true; }

 private:
  /// What an entry's name stands for.
  struct Value {
    std::string name;
    std::vector<int> parts;
    int whole = kNone;  // The parts as one layer, once there is one.
  };

  NetworkBuilder(int64_t channels, int64_t outputs, std::vector<std::string> frozen);
  void count_readers(const Json& graph);
  Json add_entry(const Json& given, size_t position);
  Value& only_input();
  void require_one_size();
  int whole(Value& value);
  int add_layer(const std::string& name, std::vector<int> inputs, int64_t channels,
                std::shared_ptr<const Operation> operation);
  Keep usual_keep(const Layer& layer) const;
  void add_heads(const std::vector<std::string>& names);
  void check_frozen_prefixes() const;
  void place_parameters();

  Network network_;
  int64_t outputs_;
  std::vector<std::string> frozen_;
  std::map<std::string, Value> values_;
  std::map<std::string, int> readers_;
  std::vector<std::string> learning_entries_;

  Entry* entry_ = nullptr;
  std::string previous_ = "image";
  std::vector<Value*> entry_inputs_;
  std::vector<int> entry_parameters_;
  bool entry_is_frozen_ = false;
  Value result_;
};

}  // namespace shardseg::nn
