#pragma once

namespace shardseg {
struct Kernel;
}

namespace shardseg::kernels {

/// The bytes that an op reads and writes in its large tensors, for a roofline. Small tables are left out.
double moved_bytes(const Kernel& kernel);

}  // namespace shardseg::kernels
