// A libFuzzer target; see tests/io/fuzz. An input is an ending, a line break, and the file. Further files of
// the same volume follow a line "=== name".
#include <unistd.h>

#include <fstream>

#include "shardseg/error.h"
#include "tests/io/probe.h"

namespace fs = std::filesystem;
using namespace shardseg;

namespace {

void put(const fs::path& path, std::string_view content) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  std::ofstream(path, std::ios::binary) << content;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr std::string_view kMark = "\n=== ";
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./_-";
  static const fs::path folder = fs::temp_directory_path() / ("fuzz-" + std::to_string(getpid()));
  fs::remove_all(folder);

  std::string first;
  for (std::string_view rest(data, size); !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find(kMark));
    rest.remove_prefix(std::min(part.size() + kMark.size(), rest.size()));
    const std::string name(part.substr(0, std::min<size_t>(part.find_first_not_of(kLetters), 60)));
    if (name.find("..") != name.npos || name.size() == part.size()) return 0;
    if (first.empty()) first = "a" + name.substr(0, name.find('/'));
    put(folder / ("a" + name), part.substr(name.size() + 1));
  }
  try {
    io::is_slice_folder(folder / first);
    if (io::is_container(folder / first)) io::arrays_in(folder / first);
    // A header that was read goes into the writer, too.
    io::VolumeInfo info = test::probe(folder / first);
    info.shape = {1, 1, 1};
    info.channels = 1;
    const float value = 0;
    for (const std::string& ending :
         {io::result_ending(folder / first), std::string(".nii"), std::string(".mha")})
      io::create_volume(folder / ("b" + ending), info)->append(&value, 1);
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
