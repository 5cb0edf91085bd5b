#include "infer/share/draft.h"

#include <random>

#include "core/digest.h"
#include "core/packing.h"
#include "core/parallel.h"
#include "dist/job/agree.h"
#include "io/objects.h"

namespace shardseg::infer {
namespace {

/// Goes up with any change to the journal, to the cells or to their files.
constexpr const char* kDraftVersion = "shardseg draft 1";
constexpr const char* kPurposeFile = "purpose";
constexpr const char* kPresenceFile = "presence";

std::string random_name() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

}  // namespace

void Draft::open_writers(bool resumed) {
  for (size_t i = 0; i < volumes_.size(); ++i) {
    volumes_[i].options.may_hold_earlier = resumed;
    writers_.push_back(io::open_cell_writer(place_.files[i], volumes_[i].info, volumes_[i].options));
  }
}

bool Draft::was_begun(const std::string& purpose) const {
  // One that is gone has been moved to its place, by a job that was killed before it could say so.
  return io::read_object(place_.folder / kPurposeFile) == purpose &&
         (io::is_url(place_.folder) || std::ranges::all_of(place_.files, is_taken));
}

std::vector<Draft::Entry> Draft::read_journal() const {
  std::vector<std::string> pages;
  io::each_object(journal(),
                  [&](const std::string& key, const auto& /*stamp*/) { return pages.push_back(key), true; });
  in_parallel(pages.size(), io::parallel_requests(journal()), [&](size_t i) {
    const std::string page = io::read_object(journal() / pages[i]);
    pages[i] = Digest().add(page).text() == pages[i] ? page : "";  // A kill may have cut it short.
  });
  std::vector<Entry> entries;
  for (const std::string& page : pages) {
    if (!page.empty()) std::ranges::move(unpack<std::vector<Entry>>(page), std::back_inserter(entries));
  }
  return entries;
}

std::optional<Draft> Draft::open(const Group& crew, Place place, std::vector<ResultVolume> volumes,
                                 const std::string& purpose) {
  Draft draft(std::move(place), std::move(volumes));
  const fs::path& folder = draft.place_.folder;
  const std::string versioned = fmt::format("{}\n{}\n", kDraftVersion, purpose);
  bool resumed = false;
  std::string presence = random_name();
  dist::agree(crew, [&] {
    if (!crew.is_root()) return;
    resumed = draft.was_begun(versioned);
    draft.open_writers(resumed);
    if (resumed) {
      draft.earlier_ = draft.read_journal();
    } else {
      remove(folder);
      for (size_t i = 0; i < draft.writers_.size(); ++i) {
        if (!io::is_url(folder)) make_folder(draft.place_.files[i].parent_path());
        draft.writers_[i]->create();
      }
      io::put_object(folder / kPurposeFile, versioned);
    }
    io::put_object(folder / kPresenceFile, presence);
  });
  Packer state;
  state(resumed, presence, draft.earlier_);
  const std::string roots = crew.broadcast(state.bytes);
  Unpacker{roots}(resumed, presence, draft.earlier_);
  bool sees_it = true;
  dist::agree(crew, [&] {
    if (crew.is_root()) return;
    sees_it = io::read_object(folder / kPresenceFile) == presence;
    draft.open_writers(resumed);
  });
  return dist::on_any_rank(crew, !sees_it) ? std::nullopt : std::optional(std::move(draft));
}

void Draft::remove(const fs::path& folder) {
  io::remove_object(folder / kPurposeFile);  // What a kill leaves of the rest is then never taken up.
  io::remove_objects(folder);
}

std::vector<Box> Draft::done() const {
  std::vector<Box> boxes;
  for (const Entry& entry : earlier_) boxes.push_back(entry.cells.shift(origin()));
  return boxes;
}

void Draft::write(const std::vector<Box>& runs, const Segmentation& result) {
  std::vector<Content> contents;
  for (const ResultVolume& volume : volumes_) contents.push_back(volume.content_in(result));
  write(runs, contents);
}

void Draft::write(const std::vector<Box>& runs, const std::vector<Content>& contents) {
  std::vector<Entry> entries;
  for (const Box& run : runs) {
    Entry& entry = entries.emplace_back(Entry{run.shift(per_axis([&](int a) { return -origin()[a]; }))});
    for (size_t i = 0; i < volumes_.size(); ++i)
      entry.tallies.push_back(writers_[i]->write(entry.cells, contents[i].values));
  }
  const std::string page = pack(entries);
  io::put_object(journal() / Digest().add(page).text(), page);
  std::ranges::move(entries, std::back_inserter(own_));
}

void Draft::finish(const Group& crew) {
  std::vector<Entry> all = earlier_;
  for (const std::string& theirs : crew.all_gather(pack(own_)))
    std::ranges::move(unpack<std::vector<Entry>>(theirs), std::back_inserter(all));
  std::ranges::sort(all, {}, [](const Entry& entry) { return entry.cells.low; });
  std::vector<io::Tally> tallies(volumes_.size());
  for (size_t i = 0; i < volumes_.size(); ++i) {
    std::vector<Box> visited;
    std::vector<Box> filled;
    for (const Entry& entry : all) {
      tallies[i].merge(entry.tallies[i]);
      visited.push_back(entry.cells);
      if (entry.tallies[i].any) filled.push_back(entry.cells);
    }
    complete_cells(*writers_[i], volumes_[i].options.blank, visited, filled, tallies[i], crew);
  }
  // The labels come last, since they are what says that a case is complete.
  dist::agree(crew, [&] {
    for (size_t i = volumes_.size(); crew.is_root() && i-- > 0;) writers_[i]->finish(tallies[i]);
  });
}

}  // namespace shardseg::infer
