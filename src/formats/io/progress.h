#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace truestack {

// A line on standard error that appears once a job proves long, and is erased when it ends.
// It shows only on a terminal that we have in the foreground.
class Progress {
 public:
  // Without a `total` (0), progress is shown in bytes.
  Progress(std::string job, uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Reads the clock: call it per block, not per sample.
  void advance(uint64_t amount);

 private:
  std::string job_;
  uint64_t total_;
  uint64_t done_ = 0;
  std::chrono::steady_clock::time_point next_;
  bool shown_ = false;
};

// From now on none is shown: inside another program, the terminal is not ours.
void hide_progress();

}  // namespace truestack
