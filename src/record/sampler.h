#pragma once

#include <sys/types.h>

#include <cstdint>

namespace truestack {

class ProfileCopier;

// Follows a tree of processes, and turns what it sees into samples. The Recorder drives it.
class Sampler {
 public:
  Sampler() = default;
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  virtual ~Sampler() = default;

  // Follows a process and its descendants from now on, unless it does so already. A `thorough`
  // search for Python is slow, and is otherwise kept for programs that have run for a while.
  virtual void follow(pid_t pid, bool thorough) = 0;
  virtual bool has_exited(pid_t pid) = 0;

  // Looks for Python, before the start.
  virtual void look(int64_t now) = 0;

  // Returns the moment from which samples count their time.
  virtual int64_t start() = 0;

  // Waits for a few milliseconds at most, and samples what is due before `end`. Returns the time.
  virtual int64_t advance(int64_t end) = 0;

  // Writes what stands.
  virtual void flush(int64_t now, bool is_last) = 0;

  // The profile's tables have been emptied. Everything that holds an id from one call to the next
  // must forget it, or exchange it through `keep`.
  virtual void renew(ProfileCopier& keep) = 0;
};

}  // namespace truestack
