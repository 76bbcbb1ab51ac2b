#pragma once

// An engine and the heap's agent each come to know a program in their own time. Here they share its
// rows, and what its threads are doing.

#include <deque>
#include <map>

#include "record/ids/interner.h"

namespace truestack {

class ProgramNotes {
 public:
  // Where a thread last did anything but idle.
  struct Work {
    Held<ThreadId> thread;
    Held<StackId> stack;
    size_t depth = 0;  // at most
    int64_t since_ns = 0;
  };

  ProgramNotes(Interner& interner, pid_t pid, int64_t now)
      : interner_(interner), pid_(pid), first_seen_ns_(now) {}

  // Both make the row if there is none. It lasts until `note_exit` if an engine follows the thread,
  // and otherwise for a while.
  Held<ThreadId> follow_thread(pid_t tid, const Held<ThreadId>& known_row = {});
  Held<ThreadId> row_of(pid_t tid);
  void note_exit(pid_t tid);

  void note_reading(pid_t tid, const Reading& reading, const Held<StackId>& stack, WaitReason wait,
                    int64_t now);

  // The line that is running or, if other threads do the work, is most likely waiting for them.
  const Work* at_work(int64_t now) const;

  int64_t first_seen_ns() const { return first_seen_ns_; }

  Held<ProcessId> process;  // before any thread's
  std::string label;        // set by an engine
  bool has_agent = false;

 private:
  struct Thread {
    Work work;
    std::optional<int64_t> idle_since_ns;
    Held<StackId> resting_place;  // where it last slept or waited for work
    bool is_followed = false;
  };

  void forget_later(pid_t tid);

  Interner& interner_;
  pid_t pid_;
  int64_t first_seen_ns_;
  std::map<pid_t, Thread> threads_;
  std::deque<pid_t> unfollowed_;
};

class NoteBoard {
 public:
  explicit NoteBoard(Interner& interner) : interner_(interner) {}

  std::shared_ptr<ProgramNotes> of(pid_t pid, uint64_t identity);

  // Visits those that are in use, and forgets those that have not been for a while.
  void review(int64_t now, const std::function<void(ProgramNotes&)>& visit);

 private:
  struct Pinned {
    std::shared_ptr<ProgramNotes> notes;
    int64_t used_ns = 0;
  };

  Interner& interner_;
  std::map<std::pair<pid_t, uint64_t>, Pinned> programs_;
};

}  // namespace truestack
