// Preloaded, this kills the process once it has written its first brick to a cache.

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  const ssize_t written = syscall(SYS_pwrite64, descriptor, data, bytes, offset);
  if (std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)).filename() == "voxels") {
    std::raise(SIGKILL);
  }
  return written;
}
