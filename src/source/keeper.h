#pragma once

#include <atomic>
#include <map>
#include <unordered_map>

#include "os/self/chores.h"
#include "source/finder.h"

namespace truestack {

// Reads the source of a recording's processes as soon as it is seen to run, because it may be
// changed or deleted at any moment. The reading is done on a thread of its own: a slow disk must
// not hold up the samples. Only `wait` may be called from other threads than the sampler's.
class SourceKeeper {
 public:
  struct Reading {
    std::atomic<bool> is_done = false;
    std::vector<FoundSource> found;
  };

  struct Options {
    bool is_launched = false;  // so every process is watched from its start
    bool is_endless = false;
    bool reads = true;  // if not, it only notes whose the processes are
  };

  explicit SourceKeeper(Options options);
  SourceKeeper(const SourceKeeper&) = delete;
  SourceKeeper& operator=(const SourceKeeper&) = delete;
  ~SourceKeeper() { chores_.abandon(); }  // a file system may hang for ever

  // For a process in which Python has been found. Forks have their parent's `identity`.
  void admit(pid_t pid, uint64_t identity, decltype(Loader::generated) generated);
  void dismiss(pid_t pid, uint64_t identity);

  // Call it when all samples so far have been passed on.
  void forget_dismissed();

  // Null for a process that is not known.
  std::shared_ptr<const Reading> read(pid_t pid, const std::string& name,
                                      const std::string& library = "");

  // For a function that is seen to run, before any sample of it is passed on. A function whose
  // `shape` has changed shows that its file was reloaded, which is then read again.
  void note_function(pid_t pid, const std::string& file, uint64_t function, uint64_t shape);
  uint64_t reloads() const { return reloads_; }

  // Until all readings are done, or for a few seconds.
  void wait() const { chores_.wait(std::chrono::seconds(5)); }

  // Whether a report must do with the source in the profile. If we saved none, it may look on the
  // disk, but not with more rights than the processes had.
  bool has_last_word() const { return options_.reads || has_seen_other_view_; }

 private:
  struct Process {
    uint64_t identity = 0;
    Loader loader;
    int64_t looked_ns = 0;
    std::unordered_map<std::string, std::shared_ptr<Reading>> readings;
    std::unordered_map<uint64_t, uint64_t> shapes;  // by function
    size_t names_asked = 0;
    bool is_dismissed = false;
  };

  void look_again(pid_t pid, Process& process);
  std::shared_ptr<Reading> start_reading(Loader loader, SourceName name);
  void read_script(pid_t pid);

  Options options_;
  std::shared_ptr<const NewPaths> new_paths_;
  uint64_t reloads_ = 0;
  int64_t watched_unix_ns_;
  std::optional<User> own_user_;
  bool has_seen_other_view_ = false;
  std::map<pid_t, Process> processes_;
  std::shared_ptr<TextCache> cache_ = std::make_shared<TextCache>();  // only for the chores
  Chores chores_{SIZE_MAX};
};

}  // namespace truestack
