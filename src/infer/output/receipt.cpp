// A receipt is a JSON object, followed by a line for each volume that was placed after it was written.
#include "infer/output/receipt.h"

#include <set>
#include <sstream>

#include "core/digest.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "infer/output/output_names.h"
#include "io/identity.h"

namespace shardseg::infer {
namespace {

constexpr int kFormatVersion = 2;
constexpr size_t kLargestReceipt = size_t{1} << 20;

std::string digest_of_result(const fs::path& file) {
  return is_table(file) ? Digest().add(read_file(file)).text() : io::identity_of({file});
}

/// Empty for what is no volume.
std::string digest_if_sound(const fs::path& file) {
  try {
    return digest_of_result(file);
  } catch (const InputError&) {
    return "";
  }
}

/// A folder of slices or chunks may have gained files that its digest does not cover.
bool holds_other_files(const fs::path& volume) {
  if (!fs::is_directory(volume)) return false;
  const std::unique_ptr<io::VolumeReader> reader = io::open_volume(volume);
  if (io::is_known_by_metadata(reader->info())) return false;
  const std::vector<fs::path> files = reader->files();
  const std::set<fs::path> known(files.begin(), files.end());
  const auto is_other = [&](const fs::directory_entry& entry) {
    return !entry.is_directory() && !known.contains(entry.path()) && entry.path() != volume / ".zgroup";
  };
  return std::any_of(fs::recursive_directory_iterator(volume), {}, is_other);
}

void move(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) fail_to_write(to, error.value());
}

}  // namespace

std::vector<fs::path> parts_of(const fs::path& volume) {
  std::vector<fs::path> parts{volume};
  if (fs::is_directory(volume)) return parts;
  try {
    for (const fs::path& part : io::open_volume(volume)->files()) {
      const fs::path beside = volume.parent_path() / part.filename();
      if (beside != volume && beside.lexically_normal() == part.lexically_normal()) parts.push_back(beside);
    }
  } catch (const InputError&) {
    // What is no volume has one part.
  }
  return parts;
}

Receipt::Receipt(const fs::path& folder, const std::string& name) : path_(folder / kReceiptsFolder / name) {
  if (!is_taken(path_)) return;
  const std::string text = read_file(path_, kLargestReceipt);
  const size_t end = text.rfind('}') + 1;
  std::istringstream lines(text.substr(end));
  for (std::string digest; lines >> digest;) unsigned_.push_back(digest);
  try {
    const Json note = Json::parse(text.substr(0, end));
    if (note.at("version") != kFormatVersion) return;
    signed_ = note.at("results").get<std::vector<std::string>>();
    origin_ = note.at("origin").get<std::string>();
  } catch (const Json::exception&) {
    // It is damaged, or was never signed.
  }
}

bool Receipt::vouches_for(size_t index, const fs::path& file) const {
  return index < signed_.size() && signed_[index] == digest_if_sound(file);
}

bool Receipt::owns(const fs::path& file) const {
  if ((signed_.empty() && unsigned_.empty()) || !is_taken(file)) return false;
  const std::string digest = digest_if_sound(file);
  const auto lists = [&](const auto& digests) {
    return std::count(digests.begin(), digests.end(), digest) > 0;
  };
  return (lists(signed_) || lists(unsigned_)) && !holds_other_files(file);
}

void Receipt::revoke() {
  if (origin_.empty()) return;
  origin_.clear();
  signed_.insert(signed_.end(), unsigned_.begin(), unsigned_.end());
  write();
}

void Receipt::place(const fs::path& file, const Action& write, const Action& make_way) {
  const PendingPath staging(file);
  make_folder(staging.path());
  const fs::path staged = staging.path() / file.filename();
  write(staged);
  take(staged, file, make_way);
}

void Receipt::take(const fs::path& staged, const fs::path& file, const Action& make_way) {
  placed_.push_back(digest_of_result(staged));
  const std::vector<fs::path> parts = parts_of(staged);
  const std::vector<fs::path> earlier = owns(file) ? parts_of(file) : std::vector<fs::path>();
  const auto target_of = [&](const fs::path& part) { return file.parent_path() / part.filename(); };
  for (const fs::path& part : parts) {
    const bool own = std::count(earlier.begin(), earlier.end(), target_of(part)) > 0;
    if (!own && is_taken(target_of(part))) make_way(target_of(part));
  }
  note(placed_.back());
  // No folder can be renamed over another, and an old header must never describe new voxels.
  const PendingPath old(file);
  if (is_taken(file) && (parts.size() > 1 || fs::is_directory(staged))) move(file, old.path());
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) move(*part, target_of(*part));
}

void Receipt::sign(const std::string& origin) {
  origin_ = origin;
  signed_ = placed_;
  std::rotate(signed_.begin(), signed_.end() - 1, signed_.end());
  write();
}

void Receipt::adopt(const fs::path& file) {
  if (const std::string digest = digest_if_sound(file); !digest.empty()) note(digest);
}

void Receipt::note(const std::string& digest) {
  make_folder(path_.parent_path());
  append_file(path_, "\n" + digest + "\n");
  unsigned_.push_back(digest);
}

void Receipt::write() {
  write_json(path_, {{"version", kFormatVersion}, {"origin", origin_}, {"results", signed_}});
  unsigned_.clear();
}

}  // namespace shardseg::infer
