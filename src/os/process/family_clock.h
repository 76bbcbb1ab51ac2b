#pragma once

// The CPU time that the kernel charges to a process and its descendants, with no need for the right
// to read their memory.
//
// A live process has a clock. When it is reaped, all its time passes to its parent's sum for reaped
// children. So whatever that sum holds beyond the children that we have read is new: the last
// moments of those, and all of those that we never saw. It is lost only where the parent ignores
// SIGCHLD, or is not of the family.

#include <map>
#include <vector>

#include "os/process/child.h"
#include "os/process/proc.h"
#include "os/process/process_clock.h"

namespace truestack {

class FamilyClock {
 public:
  // Of one process, since the last reading.
  struct Use {
    pid_t pid = 0;
    pid_t parent = 0;
    int64_t own_ns = 0;
    int64_t children_ns = 0;  // of reaped children, beyond what their own readings gave
    bool is_gone = false;
  };

  // Takes in a descendant, and those between it and the family. False if it is gone.
  bool add(pid_t pid);

  // Takes in the children of all that have run since the last search. It costs a read per thread.
  void find_children();

  // Leaves out all that has been used so far, also by processes that are found later.
  void restart();

  void note_reaped(const Child::Reaped& reaped);

  // Between readings, keeps up with the clocks of those whose reaper won't tell us their time.
  void glance();

  // The same for one, as long as it keeps running. Its last moments then don't pass to its parent.
  void glance_at(pid_t pid);

  // Of those that have run or gone. One that is gone comes after its children that are.
  std::vector<Use> read();

  bool has(pid_t pid) const { return members_.contains(pid); }
  bool is_any_alive() const;

 private:
  struct Member {
    explicit Member(pid_t pid) : clock(pid), stat(pid, "stat"), use{pid} {}

    ProcessClock clock;
    ProcFile stat;
    Use use;
    uint64_t birth_ticks = 0;
    // Since its birth, as far as they have been counted.
    int64_t own_ns = 0;
    int64_t children_ns = 0;
    int64_t own_at_stat_ns = -1;
    int64_t own_at_search_ns = -1;
    int64_t own_at_glance_ns = -1;
    bool is_zombie = false;
  };

  bool add_if_of_family(pid_t pid, int generations);
  static bool read_own(Member& member);
  void update(Member& member, bool insists);
  void update_children_of(pid_t pid);
  void count_reaped_children(Member& member, int64_t children_ns);
  void end(Member& member);

  std::map<pid_t, Member> members_;
  std::vector<pid_t> gone_;
  uint64_t start_ticks_ = 0;
};

// What /proc/PID/stat says of a process.
struct ProcessStat {
  // Nothing if the text is missing, or is of a process that is being reaped.
  static std::optional<ProcessStat> parse(std::string_view text);

  pid_t parent = 0;
  uint64_t birth_ticks = 0;
  int64_t children_ns = 0;
  bool is_zombie = false;  // all its threads have exited
  bool is_busy = false;    // its main thread runs, or waits for a CPU or the disk
};

// A time since boot, in the unit of `birth_ticks`.
uint64_t ticks_since_boot(int64_t ago_ns = 0);

}  // namespace truestack
