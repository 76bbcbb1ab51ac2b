#pragma once

#include <sys/types.h>

#include <string>

namespace truestack::capi {

// Runs the agent in this process, for one recording. Its library is loaded once, and stays.
class OwnAgent {
 public:
  OwnAgent() = default;
  OwnAgent(const OwnAgent&) = delete;
  OwnAgent& operator=(const OwnAgent&) = delete;
  ~OwnAgent() { stop(); }

  // `folder` is the recorder's, and has the library beside it.
  bool start(const std::string& folder);

  // Does nothing in a fork, whose agent the recorder stops.
  void stop();

 private:
  pid_t pid_ = 0;
};

}  // namespace truestack::capi
