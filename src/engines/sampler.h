#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"

namespace truestack {

// An engine: it follows a tree of processes, and gives its readings to their sinks. The Recorder
// drives it.
class Sampler {
 public:
  Sampler() = default;
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  virtual ~Sampler() = default;

  // Follows a process and its descendants from now on, unless it does so already.
  virtual void follow(pid_t pid) = 0;
  virtual bool has_exited(pid_t pid) = 0;

  // Looks for Python, before the start.
  virtual void look(int64_t now) = 0;

  // Returns the moment from which readings count their time.
  virtual int64_t start() = 0;

  // Waits for a few milliseconds at most, and reads what is due before `end`. Returns the time.
  virtual int64_t advance(int64_t end) = 0;

  // Makes those few milliseconds fewer.
  void wake_every(int64_t pause_ns) { longest_pause_ns_ = std::min(longest_pause_ns_, pause_ns); }

  // Counts what stands.
  virtual void flush(int64_t now, bool is_last) = 0;

  // On which it has looked, up to the last flush at least.
  virtual uint64_t ticks() const = 0;

  // A sentence for each thing that it could not see.
  virtual std::vector<std::string> omissions() const { return {}; }

  // For the end of a recording that has this many observations.
  virtual std::vector<Notice> warnings(uint64_t /*observations*/) const { return {}; }

 protected:
  int64_t longest_pause_ns() const { return longest_pause_ns_; }

 private:
  int64_t longest_pause_ns_ = INT32_MAX;
};

}  // namespace truestack
