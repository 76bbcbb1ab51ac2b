#include "model/event_loops.h"

#include <array>

namespace truestack {
namespace {

struct KnownPart {
  std::string_view file;
  std::string_view name;  // empty for any
  LoopPart part;
};

constexpr std::array<KnownPart, 15> kKnownParts{{
    {"asyncio/events.py", "_run", {LoopRole::Handle, LoopLibrary::Asyncio}},
    {"asyncio/runners.py", "Runner.run", {LoopRole::Runner, LoopLibrary::Asyncio}},
    {"asyncio/runners.py", "", {LoopRole::Waits, LoopLibrary::Asyncio}},
    {"asyncio/base_events.py", "", {LoopRole::Waits, LoopLibrary::Asyncio}},
    {"trio/_core/_run.py", "unrolled_run", {LoopRole::Scheduler, LoopLibrary::Trio}},
    {"trio/_core/_run.py", "run", {LoopRole::Runner, LoopLibrary::Trio}},
    {"trio/_core/_io_epoll.py", "get_events", {LoopRole::Waits, LoopLibrary::Trio}},
    {"gevent/hub.py", "run", {LoopRole::Hub, LoopLibrary::Gevent}},
    {"gevent/libuv/loop.py", "run", {LoopRole::Waits, LoopLibrary::Gevent}},
    {"gevent/_ffi/loop.py", "run", {LoopRole::Waits, LoopLibrary::Gevent}},
    {"eventlet/hubs/hub.py", "run", {LoopRole::Hub, LoopLibrary::Eventlet}},
    {"eventlet/hubs/asyncio.py", "run", {LoopRole::Hub, LoopLibrary::Eventlet}},
    {"eventlet/hubs/epolls.py", "do_poll", {LoopRole::Waits, LoopLibrary::Eventlet}},
    {"eventlet/hubs/poll.py", "", {LoopRole::Waits, LoopLibrary::Eventlet}},
    {"eventlet/hubs/selects.py", "wait", {LoopRole::Waits, LoopLibrary::Eventlet}},
}};

bool has_name(std::string_view full_name, std::string_view name) {
  if (!full_name.ends_with(name)) return false;
  full_name.remove_suffix(name.size());
  return name.empty() || full_name.empty() || full_name.ends_with('.');
}

}  // namespace

LoopPart loop_part(std::string_view file, std::string_view name) {
  for (const KnownPart& known : kKnownParts) {
    if (file.ends_with(known.file) && has_name(name, known.name)) return known.part;
  }
  return {};
}

bool is_loop_core(std::string_view file) {
  return file.find("trio/_core/") != std::string_view::npos ||
         file.find("eventlet/hubs/") != std::string_view::npos;
}

}  // namespace truestack
