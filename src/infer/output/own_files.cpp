#include "infer/output/own_files.h"

#include "core/fail.h"

namespace shardseg::infer {
namespace {

/// Both without white space.
struct Signature {
  std::string_view start;
  std::string_view within;
};

Signature signature_of(OwnFile kind) {
  switch (kind) {
    case OwnFile::run_facts: return {R"({"version":)", R"(,"shardseg":")"};
    case OwnFile::config: return {R"({"version":1)"};
    case OwnFile::plan: return {R"({"version":1,"device":)", R"("parallel":{)"};
    case OwnFile::metrics: return {R"({"step":)", R"(seconds":)"};
    case OwnFile::model: return {"", R"({"__metadata__":{"shardseg":)"};
    case OwnFile::checkpoint: return {"", R"({"__metadata__":{"shardseg.checkpoint":)"};
    case OwnFile::summary: return {R"({"version":1,"foreground_mean":)"};
    case OwnFile::scores_table: return {"case,label,name,Dice,IoU,Precision,Recall,HD95,SurfaceDice,unit,"};
    case OwnFile::report: return {"<!DOCTYPEhtml>", "·shardseg</title>"};
    case OwnFile::events: return {"", "brain.Event:2"};
    case OwnFile::sweep: return {R"({"version":1,"lr":[)"};
    case OwnFile::sweep_plot:
      return {"<svg", R"(viewBox="00420270"font-family="sans-serif"color="#1d2433">)"};
    case OwnFile::picture: return {"\x89PNG"};
  }
  fail("There is no such kind of file.");
}

}  // namespace

bool is_own(const fs::path& file, OwnFile kind) {
  constexpr size_t kHeadBytes = 4096;
  std::string head = read_head(file, kHeadBytes);
  if (kind == OwnFile::metrics) {
    // A log starts empty, and its first line may be cut short, or list thousands of classes.
    if (head.empty()) return fs::is_regular_file(file);
    if (head.starts_with(R"({"step":)") && head.find('\n') == std::string::npos) return true;
  }
  std::erase_if(head, [](unsigned char letter) { return std::isspace(letter) != 0; });
  const Signature signature = signature_of(kind);
  return head.starts_with(signature.start) && head.find(signature.within) != std::string::npos;
}

bool says_it_is_a_run(const fs::path& folder) { return is_own(folder / "run.json", OwnFile::run_facts); }

void refuse_to_replace(const fs::path& file) {
  refuse(
      "{} is in the way, and is no result that this command may replace. Move it, or choose another --out.",
      file.string());
}

}  // namespace shardseg::infer
