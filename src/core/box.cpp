#include "shardseg/box.h"

#include <fmt/core.h>

namespace shardseg {

std::string to_string(const Int3& value) { return fmt::format("[{}, {}, {}]", value[0], value[1], value[2]); }

std::string to_string(const Box& box) { return to_string(box.low) + " to " + to_string(box.high); }

}  // namespace shardseg
