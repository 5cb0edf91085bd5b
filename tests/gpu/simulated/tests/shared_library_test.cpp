#include "kernels/cuda/shared_library.h"

#include <gmock/gmock.h>

#include "core/files.h"
#include "kernels/cuda/cudnn/api.h"
#include "shardseg/error.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(SharedLibrary, LooksInsidePyTorchsWheels) {
  const auto load = [] { return kernels::cuda::SharedLibrary("A library", "libwheeled.so.9", "/nowhere"); };
  EXPECT_THAT(load, ThrowsMessage<Error>(HasSubstr("LD_LIBRARY_PATH")));

  const ScratchFolder folder;
  const fs::path environment = folder / "my env [1]";
  const fs::path wheel = environment / "lib/python3.12/site-packages/nvidia/cudnn/lib";
  make_folder(wheel);
  fs::create_symlink(kernels::cudnn::api().path, wheel / "libwheeled.so.9");
  setenv("VIRTUAL_ENV", environment.c_str(), 1);
  kernels::cuda::SharedLibrary library = load();
  unsetenv("VIRTUAL_ENV");

  size_t (*version)() = nullptr;
  library.bind(version, "cudnnGetVersion");
  EXPECT_EQ(version() / 10000, 9);
  EXPECT_THAT([&] { library.bind(version, "cudnnFromTheFuture"); }, ThrowsMessage<Error>(HasSubstr("newer")));
}

}  // namespace
}  // namespace shardseg::test
