#pragma once

#include "core/json.h"
#include "shardseg/array.h"

namespace shardseg::bindings {

/// The Python package's side of a call. python/shardseg/_library.py declares the same.
struct HostLink {
  /// Takes a JSON object: a message, progress, metrics, or the call's answer.
  void (*tell)(const char* event);
  /// `box` is the low corner and then the high one. Returns 0 if it has filled `values`.
  int (*read)(int64_t array, const int64_t* box, int64_t channel, void* values);

  void send(const char* kind, const Json& content) const { tell(dump_json({{kind, content}}).c_str()); }
  /// One that lies at an "address", or that `read` knows by its "number".
  Array array(const Json& described) const;
  std::vector<LabelledArray> cases(const Json& described) const;
};

}  // namespace shardseg::bindings
