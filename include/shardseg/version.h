#pragma once

namespace shardseg {

/// The release, such as "0.1.0".
const char* version();

}  // namespace shardseg
