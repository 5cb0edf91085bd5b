#include "kernels/cuda/shared_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <sstream>
#include <vector>

#include "core/fail.h"

namespace shardseg::kernels::cuda {
namespace {

/// Folders that hold a Python's bin and lib. An activated environment comes first on PATH.
std::vector<std::string> python_prefixes() {
  std::vector<std::string> prefixes;
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* value = std::getenv(name)) prefixes.emplace_back(value);
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) prefixes.push_back(folder + "/..");
  if (const char* home = std::getenv("HOME")) prefixes.push_back(std::string(home) + "/.local");
  // Code is never loaded from wherever the program happens to be started.
  std::erase_if(prefixes, [](const std::string& prefix) { return !prefix.starts_with('/'); });
  return prefixes;
}

void add_matches(const std::string& folder, const std::string& pattern, std::vector<std::string>& files) {
  std::string escaped;
  for (const char letter : folder) escaped += letter == '/' ? std::string("/") : std::string{'\\', letter};
  glob_t found{};
  if (glob((escaped + pattern).c_str(), 0, nullptr, &found) == 0) {
    files.insert(files.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& product, const std::string& file,
                             const std::string& built_with)
    : path_(file) {
  std::vector<std::string> candidates{file, built_with + "/" + file};
  for (const std::string& prefix : python_prefixes()) {
    add_matches(prefix, "/lib/python3*/*-packages/nvidia/*/lib/" + file, candidates);
    add_matches(prefix, "/lib/" + file, candidates);
  }
  std::string reason;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (reason.empty()) reason = dlerror();
  }
  fail(
      "{} cannot be loaded ({}). Install it, put its folder on LD_LIBRARY_PATH, or activate a Python "
      "environment that has PyTorch for CUDA.",
      product, reason);
}

void* SharedLibrary::symbol(const char* name) {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("{} lacks {}. Install a newer version.", path_, name);
  Dl_info info{};
  if (dladdr(address, &info) != 0) path_ = info.dli_fname;
  return address;
}

}  // namespace shardseg::kernels::cuda
