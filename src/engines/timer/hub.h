#pragma once

#include <deque>

#include "engines/timer/channel.h"

namespace truestack {

// The memory that one program's agent has sent. The agent stops when this goes.
class AgentLink {
 public:
  AgentLink(pid_t pid, std::span<char> mapping, uint64_t inode, const timer::Shape& shape)
      : pid_(pid), mapping_(mapping), inode_(inode), channel_(mapping, shape) {}
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  ~AgentLink();

  pid_t pid() const { return pid_; }  // by the kernel's word
  AgentChannel& channel() { return channel_; }

  // Each is true only if it is sure that the process has called exec. The second is for the timer's
  // link, and also works where the process may not be read.
  bool is_unmapped(pid_t live_tid) const;
  bool is_left_behind(pid_t live_tid) const;

 private:
  pid_t pid_;
  std::span<char> mapping_;
  uint64_t inode_;
  AgentChannel channel_;
};

// The socket at which the agents of one recording report, with one kind of channel.
class AgentHub {
 public:
  // Anyone who can reach `folder` may connect. Throws Error.
  AgentHub(const std::string& folder, const timer::Shape& shape);

  // Ends early for a new agent, or a signal.
  void wait_until(int64_t deadline_ns);
  bool has_news() const { return has_news_; }

  // Those that have reported since the last call, oldest first.
  std::vector<std::unique_ptr<AgentLink>> take_new();

 private:
  bool receive(const Descriptor& connection, std::vector<std::unique_ptr<AgentLink>>& links) const;

  Descriptor listener_;
  timer::Shape shape_;
  bool is_stuck_ = false;  // as for lack of descriptors. The socket then stays readable
  bool has_news_ = false;
  bool was_quiet_ = false;         // during a wait since the last `take_new`
  std::deque<Descriptor> silent_;  // have connected, and sent nothing yet
};

}  // namespace truestack
