#pragma once

#include <string>

namespace shardseg::kernels::cuda {

/// One of NVIDIA's libraries, loaded when first needed and kept for good. A CPU run then neither needs it nor
/// pays for it, and a GPU run may take it from PyTorch's wheels.
class SharedLibrary {
 public:
  /// Looks on the loader's path, in `built_with`, then in the Python environments in use. Throws Error.
  SharedLibrary(const std::string& product, const std::string& file, const std::string& built_with);

  template <class Function>
  void bind(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(symbol(name));
  }
  /// Where the symbols bound so far came from.
  const std::string& path() const { return path_; }

 private:
  void* symbol(const char* name);

  void* handle_ = nullptr;
  std::string path_;
};

}  // namespace shardseg::kernels::cuda
