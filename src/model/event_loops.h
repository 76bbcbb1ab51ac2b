#pragma once

// Knows the functions that event loops are made of.

#include <cstdint>
#include <string_view>

namespace truestack {

enum class LoopLibrary : uint8_t { Asyncio, Trio, Gevent, Eventlet };

enum class LoopRole : uint8_t {
  None,
  Waits,      // for I/O or a timer, when nothing is ready
  Handle,     // is there to call one callback
  Runner,     // starts a loop, which like uvloop may have no frames of its own
  Scheduler,  // calls tasks, and keeps its books between them
  Hub,        // the root of the greenlet that switches to all others
};

struct LoopPart {
  LoopRole role = LoopRole::None;
  LoopLibrary library = LoopLibrary::Asyncio;

  bool calls_callbacks() const {
    return role == LoopRole::Handle || role == LoopRole::Runner || role == LoopRole::Scheduler;
  }

  // Whether a thread that polls or sleeps with this as its innermost frame has nothing to run.
  bool is_idle_in(bool polls, bool sleeps) const {
    return (role == LoopRole::Waits || role == LoopRole::Runner || role == LoopRole::Hub) &&
           (polls || (sleeps && library == LoopLibrary::Eventlet));
  }
};

// `name` may lack its class, as before Python 3.11.
LoopPart loop_part(std::string_view file, std::string_view name);

// Whether it is among the files through which every task of its library is suspended.
bool is_loop_core(std::string_view file);

}  // namespace truestack
