#include "nn/graph/network_builder.h"

#include "core/text.h"
#include "nn/layers/parts/concatenation.h"

namespace shardseg::nn {

#define SHARDSEG_LAYER_FILE(name) void add_##name##_kinds(Kinds& kinds);
#include "layer_files.inc"
#undef SHARDSEG_LAYER_FILE

namespace {

using Role = Parameter::Role;

constexpr int kGraphVersion = 1;
constexpr size_t kMostEntries = 20000;
constexpr int64_t kMostScale = 4096;
constexpr int64_t kMostExtra = 65536;
constexpr int64_t kMostJoinedChannels = 65536;
constexpr size_t kMostInputs = 256;
constexpr int64_t kMostParameters = int64_t{1} << 32;

const Kinds& all_kinds() {
  static const Kinds kKinds = [] {
    Kinds kinds;
#define SHARDSEG_LAYER_FILE(name) add_##name##_kinds(kinds);
#include "layer_files.inc"
#undef SHARDSEG_LAYER_FILE
    return kinds;
  }();
  return kKinds;
}

template <class Map>
std::vector<std::string> names_in(const Map& map) {
  std::vector<std::string> names;
  for (const auto& item : map) names.push_back(item.first);
  return names;
}

bool is_under(const std::string& name, const std::string& prefix) {
  return (name + ".").starts_with(prefix + ".");
}

std::string size_text(const Extent& extent) {
  return "patch / " + to_string(extent.scale) +
         (extent.extra == Int3{} ? "" : " + " + to_string(extent.extra));
}

void check_outline(const Json& graph) {
  const auto layers = graph.is_object() ? graph.find("layers") : graph.end();
  if (layers == graph.end() || !layers->is_array() || layers->empty()) {
    refuse(R"(The graph lacks a list of "layers". Write it as docs/graph.md shows.)");
  }
  if (graph.value("version", Json(kGraphVersion)) != kGraphVersion) {
    const Json& version = graph.at("version");
    refuse("The graph has version {:.60}, and this shardseg reads version {}. {}", dump_json(version),
           kGraphVersion,
           version.is_number() && version > kGraphVersion ? "Upgrade shardseg."
                                                          : "Write that number, without quotes.");
  }
  for (const auto& item : graph.items()) {
    if (item.key() == "version" || item.key() == "layers" || item.key() == "outputs") continue;
    refuse("The graph has the key \"{:.60}\". It takes version, layers and outputs.", item.key());
  }
  if (layers->size() > kMostEntries)
    refuse("The graph has {} layers. Give it {} at most.", layers->size(), kMostEntries);
  if (graph.contains("outputs") && listed_names(graph.at("outputs")).empty())
    refuse(R"(The graph's "outputs" are not a list of names. Name its heads, the finest first.)");
}

Extent extent_after(const Extent& input, const Window& window, const Entry& entry) {
  Extent output;
  for (int a = 0; a < 3; ++a) {
    const int64_t stride = window.stride[a];
    const int64_t slack = window.padding.low[a] + window.padding.high[a] - window.span(a);
    if (window.transposed && input.scale[a] % stride != 0) {
      entry.refuse(
          "upsamples {} by {}, which is finer than the patch or not a whole share of it. Downsample first.",
          size_text(input), to_string(window.stride));
    }
    output.scale[a] = window.transposed ? input.scale[a] / stride : input.scale[a] * stride;
    output.extra[a] = window.transposed ? (input.extra[a] - 1) * stride - slack
                                        : floor_div(input.extra[a] + slack, stride) + 1;
    if (std::abs(output.extra[a]) > kMostExtra)
      entry.refuse("is more than {} voxels off its share of the patch. Change the paddings.", kMostExtra);
  }
  return output;
}

}  // namespace

NetworkBuilder::NetworkBuilder(int64_t channels, int64_t outputs, std::vector<std::string> frozen)
    : outputs_(outputs), frozen_(std::move(frozen)) {
  network_.layers.push_back({{}, "image", {}, channels});
  values_["image"] = {"image", {0}};
}

NetworkBuilder::Value& NetworkBuilder::only_input() {
  if (entry_inputs_.size() != 1)
    entry_->refuse("has {} inputs, and its kind takes one. Join them with a concat or an add.",
                   entry_inputs_.size());
  return *entry_inputs_[0];
}

int NetworkBuilder::whole(Value& value) {
  if (value.whole != kNone) return value.whole;
  int64_t channels = 0;
  for (const int part : value.parts) channels += network_.layers[part].channels;
  return value.whole = add_layer(value.name, value.parts, channels, concatenation());
}

int NetworkBuilder::input() { return whole(only_input()); }

std::vector<int> NetworkBuilder::input_parts() { return only_input().parts; }

void NetworkBuilder::require_one_size() {
  if (entry_inputs_.size() < 2 || entry_inputs_.size() > kMostInputs)
    entry_->refuse("has {} input(s). List 2 to {} in \"inputs\".", entry_inputs_.size(), kMostInputs);
  const Extent& first = network_.layers[entry_inputs_[0]->parts[0]];
  for (const Value* value : entry_inputs_) {
    const Extent& other = network_.layers[value->parts[0]];
    if (other == first) continue;
    entry_->refuse("joins '{}', of size {}, and '{}', of size {}. Resample, pad or crop one of them.",
                   entry_inputs_[0]->name, size_text(first), value->name, size_text(other));
  }
}

std::vector<int> NetworkBuilder::inputs() {
  require_one_size();
  std::vector<int> layers;
  for (Value* value : entry_inputs_) layers.push_back(whole(*value));
  return layers;
}

void NetworkBuilder::concatenate() {
  require_one_size();
  int64_t channels = 0;
  for (Value* value : entry_inputs_) {
    for (const int part : value->parts) {
      result_.parts.push_back(part == 0 ? whole(*value) : part);
      channels += pad_channels(network_.layers[part].channels);
    }
    if (channels > kMostJoinedChannels)
      entry_->refuse("joins too many channels. Keep to {}.", kMostJoinedChannels);
  }
}

int NetworkBuilder::add_parameter(Parameter parameter) {
  parameter.name = entry_->name() + "." + parameter.name;
  if (entry_is_frozen_ && parameter.role == Role::learned) parameter.role = Role::frozen;
  network_.parameters.push_back(std::move(parameter));
  return entry_parameters_.emplace_back(static_cast<int>(network_.parameters.size()) - 1);
}

/// Cheap layers are never kept, and with recomputation every other costly one is not. So none reaches far
/// back.
Keep NetworkBuilder::usual_keep(const Layer& layer) const {
  const auto any_input = [&](const Layer& of, auto test) {
    return std::any_of(of.inputs.begin(), of.inputs.end(),
                       [&](int input) { return test(network_.layers[input]); });
  };
  const auto is_never_kept = [](const Layer& of) { return of.keep == Keep::never; };
  const auto is_recomputed = [](const Layer& of) { return of.keep == Keep::unless_recomputing; };
  if (layer.operation->traits.cheap) {
    const auto is_second = [&](const Layer& of) { return is_never_kept(of) && any_input(of, is_never_kept); };
    return any_input(layer, is_second) ? Keep::always : Keep::never;
  }
  const bool follows_recomputed = any_input(layer, [&](const Layer& of) {
    return is_recomputed(of) || (is_never_kept(of) && any_input(of, [](const Layer& before) {
                                   return before.keep != Keep::always;
                                 }));
  });
  return layer.operation->traits.weight == kNone || follows_recomputed ? Keep::always
                                                                       : Keep::unless_recomputing;
}

int NetworkBuilder::add_layer(const std::string& name, std::vector<int> inputs, int64_t channels,
                              std::shared_ptr<const Operation> operation) {
  const Extent& before = network_.layers[inputs[0]];
  const Window& window = operation->traits.window;
  Layer layer{window == Window{} ? before : extent_after(before, window, *entry_), name, std::move(inputs),
              channels, std::move(operation)};
  const int weight = layer.operation->traits.weight;
  layer.operation_learns = weight != kNone && network_.parameters[weight].role == Role::learned;
  layer.keep = usual_keep(layer);
  for (int a = 0; a < 3; ++a) {
    network_.total_stride[a] = std::lcm(network_.total_stride[a], layer.scale[a]);
    if (network_.total_stride[a] > kMostScale && entry_ != nullptr && window != Window{})
      entry_->refuse("takes the total stride past {}. Downsample less.", kMostScale);
  }
  network_.layers.push_back(std::move(layer));
  return static_cast<int>(network_.layers.size()) - 1;
}

Layer& NetworkBuilder::append(std::vector<int> inputs, int64_t channels,
                              std::shared_ptr<const Operation> operation) {
  // A block's convolution stands for the block in profiles and messages.
  const std::string& name = entry_->name();
  result_.whole = add_layer(name.ends_with(".conv") ? name.substr(0, name.size() - 5) : name,
                            std::move(inputs), channels, std::move(operation));
  result_.parts = {result_.whole};
  Layer& layer = network_.layers.back();
  layer.epilogue.frozen = entry_is_frozen_;
  return layer;
}

Epilogue& NetworkBuilder::extend_epilogue(const std::function<bool(const Layer&)>& fits) {
  const int source = input();
  if (readers_[only_input().name] > 1 || !fits(network_.layers[source]))
    return append({source}, network_.layers[source].channels, concatenation()).epilogue;
  result_.parts = {result_.whole = source};
  return network_.layers[source].epilogue;
}

void NetworkBuilder::count_readers(const Json& graph) {
  std::string before = "image";
  const auto count = [&](const Json& holder, const char* key) {
    for (const std::string& name : holder.contains(key) ? listed_names(holder.at(key)) : std::vector{before})
      ++readers_[name];
  };
  size_t position = 0;
  for (const Json& given : graph.at("layers")) {
    const Entry entry(given, ++position);
    count(given, "inputs");
    before = entry.name();
  }
  count(graph, "outputs");
}

Json NetworkBuilder::add_entry(const Json& given, size_t position) {
  static const std::vector<std::string> kKindNames = names_in(all_kinds());
  Entry entry(given, position);
  const std::string& name = entry.name();
  if (values_.contains(name)) entry.refuse("has the name of an earlier layer, or of the image. Rename it.");
  const auto add = all_kinds().at(kKindNames[entry.choice("kind", kKindNames, true)]);
  entry_inputs_.clear();
  for (const std::string& input : entry.inputs(previous_)) {
    const auto found = values_.find(input);
    if (found == values_.end()) {
      entry.refuse("reads '{:.200}', which is no earlier layer. Put that first, or did you mean '{}'?", input,
                   nearest(input.substr(0, 200), names_in(values_)));
    }
    entry_inputs_.push_back(&found->second);
  }
  entry_is_frozen_ = std::any_of(frozen_.begin(), frozen_.end(),
                                 [&](const std::string& prefix) { return is_under(name, prefix); });
  entry_parameters_.clear();
  result_ = {name};
  entry_ = &entry;
  add(entry, *this);
  entry_ = nullptr;

  if (result_.whole != kNone) {
    Layer& layer = network_.layers[result_.whole];
    layer.parameters.insert(layer.parameters.end(), entry_parameters_.begin(), entry_parameters_.end());
    if (entry.has("keep"))
      layer.keep = static_cast<Keep>(entry.choice("keep", {"always", "unless_recomputing", "never"}));
  }
  if (!entry_parameters_.empty()) learning_entries_.push_back(name);
  values_[previous_ = name] = std::move(result_);
  return entry.finish();
}

void NetworkBuilder::add_heads(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto found = values_.find(name);
    if (found == values_.end() || std::count(names.begin(), names.end(), name) > 1)
      refuse("The graph's outputs name '{:.200}', which is no layer, or comes twice. Name each head once.",
             name);
    int head = whole(found->second);
    // The loss applies a bias as it reads, and nothing else.
    if (network_.layers[head].epilogue.saves_output())
      head = add_layer(name, {head}, network_.layers[head].channels, concatenation());
    Layer& layer = network_.layers[head];
    if (layer.channels != outputs_) {
      refuse(
          R"(In the graph, the output '{}' has {} channels, and the labels call for {}. Give it "channels": "outputs".)",
          name, layer.channels, outputs_);
    }
    const Extent wanted{network_.heads.empty() ? Int3{1, 1, 1} : layer.scale};
    if (static_cast<const Extent&>(layer) != wanted) {
      refuse(
          "In the graph, the output '{}' has the size {}, and its labels have {}. Resample, pad or crop it.",
          name, size_text(layer), size_text(wanted));
    }
    layer.epilogue.feeds_loss = true;
    layer.keep = Keep::always;
    network_.heads.push_back(head);
  }
}

void NetworkBuilder::check_frozen_prefixes() const {
  if (learning_entries_.empty()) refuse("No layer of the graph has weights. Add a convolution.");
  for (const std::string& prefix : frozen_) {
    const auto matches = [&](const std::string& name) { return is_under(name, prefix); };
    if (std::any_of(learning_entries_.begin(), learning_entries_.end(), matches)) continue;
    const std::string example = nearest(prefix, learning_entries_);
    refuse("model.freeze names '{}', and no layer's name starts so. Name a part such as '{}' or '{}'.",
           prefix, example.substr(0, example.find('.')), example);
  }
}

/// In the layers' order, so that the backward pass finishes the gradients from the buffer's end.
void NetworkBuilder::place_parameters() {
  const auto place = [&](Role role, bool bulk) {
    for (const Layer& layer : network_.layers) {
      for (const int index : layer.parameters) {
        Parameter& parameter = network_.parameters[index];
        if (parameter.role != role || parameter.is_bulk() != bulk) continue;
        parameter.offset = network_.size;
        network_.size += parameter.padded_size;
        if (network_.size <= kMostParameters) continue;
        refuse(
            "This network is past the limit of 2^32 parameters from '{}' on. Use smaller model.widths, or "
            "fewer layers.",
            layer.name);
      }
    }
    return network_.size;
  };
  network_.bulk_offset = place(Role::learned, false);
  network_.learned_size = place(Role::learned, true);
  place(Role::frozen, false);
  network_.running_offset = place(Role::frozen, true);
  place(Role::running, false);
  if (network_.learned_size == 0) refuse("model.freeze covers every layer. Leave at least one to train.");
}

Network NetworkBuilder::build(const Json& graph, int64_t channels, int64_t outputs,
                              const std::vector<std::string>& frozen) {
  check_outline(graph);
  NetworkBuilder builder(channels, outputs, frozen);
  builder.count_readers(graph);
  Json entries = Json::array();
  for (const Json& given : graph.at("layers"))
    entries.push_back(builder.add_entry(given, entries.size() + 1));
  const std::vector<std::string> heads = listed_names(graph.value("outputs", Json(builder.previous_)));
  builder.add_heads(heads);
  for (const auto& [name, value] : builder.values_) {
    if (builder.readers_[name] == 0)
      refuse("In the graph, nothing reads the layer '{}'. Remove it, or name it in inputs or outputs.", name);
  }
  builder.check_frozen_prefixes();
  builder.place_parameters();

  Network& network = builder.network_;
  for (Layer& layer : network.layers) {
    layer.needs_gradient = layer.learns();
    for (const int input : layer.inputs) layer.needs_gradient |= network.layers[input].needs_gradient;
  }
  network.graph = dump_json({{"version", kGraphVersion}, {"layers", std::move(entries)}, {"outputs", heads}});
  return std::move(network);
}

Network build_graph(const std::string& graph, int64_t channels, int64_t outputs,
                    const std::vector<std::string>& frozen) {
  return NetworkBuilder::build(parse_json(graph, "The graph"), channels, outputs, frozen);
}

}  // namespace shardseg::nn
