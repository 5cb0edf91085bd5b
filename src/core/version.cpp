#include "shardseg/version.h"

namespace shardseg {

const char* version() { return SHARDSEG_VERSION; }

}  // namespace shardseg
