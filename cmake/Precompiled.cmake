# Most units start with the same heavy headers, so those are parsed once. ccache saves more, and cannot work with that.
if(CMAKE_CXX_COMPILER_LAUNCHER)
  return()
endif()

target_precompile_headers(shardseg_core PRIVATE <algorithm> <cmath> <deque> <filesystem> <fstream> <functional> <future>
                          <map> <optional> <set> <variant> <fmt/core.h> <fmt/ranges.h> <nlohmann/json.hpp>)
foreach(name io data nn infer report train)
  target_precompile_headers(shardseg_${name} REUSE_FROM shardseg_core)
endforeach()
