#pragma once

#include "bindings/host_link.h"
#include "shardseg/config.h"
#include "shardseg/group.h"

// Each call takes a JSON request, and returns a JSON answer.
namespace shardseg::bindings {

struct Call {
  const Json& request;
  const HostLink& host;
  const Group& world;

  /// Its "config_file", and over that its "config".
  Config config() const;
  template <class T>
  std::optional<T> optional(const char* key) const {
    return request.contains(key) ? std::optional(request[key].get<T>()) : std::nullopt;
  }
};

Json train_call(const Call& call);
Json plan_call(const Call& call);
Json evaluate_call(const Call& call);
Json check_graph_call(const Call& call);

// These name a loaded model by its "handle".
Json load_call(const Call& call);
Json predict_files_call(const Call& call);
Json predict_array_call(const Call& call);
Json read_result_call(const Call& call);
Json drop_result_call(const Call& call);
Json unload_call(const Call& call);
/// Closes the devices of the models that ranks share. Their next call opens them again.
void disconnect_models();

}  // namespace shardseg::bindings
