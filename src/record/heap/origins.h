#pragma once

#include <map>

#include "record/heap/ledger.h"
#include "record/recording.h"

namespace truestack {

// Says where the bytes of one program come from. Within a slot of the ledger, equal origins are one
// object, by which that sums.
class Origins {
 public:
  Origins(Recording& recording, Program& program, pid_t pid, ProgramNotes& notes)
      : recording_(recording), program_(program), pid_(pid), notes_(notes) {}

  // Of a thread's own reading, which was made in an allocator or a page fault at `now`.
  SharedOrigin of_reading(pid_t tid, const Reading& reading, int64_t now);

  SharedOrigin at_work(int64_t now);
  SharedOrigin of_books(std::string_view marker);

 private:
  using Key = std::tuple<Held<ThreadId>, Held<StackId>, std::vector<uint64_t>>;

  std::vector<MergeStep> native_steps(const Reading& reading);
  SharedOrigin find(const Held<ThreadId>& thread, const Held<StackId>& stack,
                    std::vector<MergeStep> steps = {});
  Held<StackId> no_frame() { return recording_.interner.push({}, kNoPythonFrameMarker); }

  Recording& recording_;
  Program& program_;
  pid_t pid_;
  ProgramNotes& notes_;
  std::vector<Sighting> new_code_;
  std::map<Key, SharedOrigin> known_;
  uint64_t known_in_slot_ = 0;
  std::map<std::string_view, SharedOrigin> markers_;
};

}  // namespace truestack
