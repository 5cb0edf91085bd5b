#pragma once

#include <string>

namespace shardseg {

std::string cpu_model();
/// Bytes that this process can still get, within its container's or job's limit.
size_t available_memory();
/// The most that this process has held so far.
size_t peak_resident_memory();

}  // namespace shardseg
