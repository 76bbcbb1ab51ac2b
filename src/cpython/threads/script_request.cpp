#include "cpython/threads/script_request.h"

#include <sys/uio.h>

#include <bit>

namespace truestack {

bool is_ready_for_scripts(const Runtime& runtime, Memory& memory) {
  return memory.read<int32_t>(runtime.address + runtime.layout.runtime_initialized) == 1;
}

bool allows_scripts(const Layout& layout, Memory& memory, const Interpreter& interpreter) {
  return memory.read<int32_t>(interpreter.address + layout.interpreter_remote_debug) == 1;
}

ScriptRequest::ScriptRequest(pid_t pid, const Layout& layout, const PythonThread& thread,
                             std::string path)
    : pid_(pid),
      memory_(std::make_unique<ProcessMemory>(pid)),
      thread_(thread),
      path_(std::move(path) + '\0'),
      serial_at_(thread.address + layout.thread_serial),
      pthread_at_(thread.address + layout.thread_pthread),
      frame_at_(thread.address + layout.thread_frame),
      breaker_at_(thread.address + layout.thread_eval_breaker),
      pending_at_(thread.address + layout.thread_debugger + layout.debugger_pending),
      path_at_(thread.address + layout.thread_debugger + layout.debugger_path),
      path_room_(static_cast<size_t>(layout.debugger_path_size)) {}

bool ScriptRequest::write(Address to, std::string_view bytes) const {
  const iovec local{const_cast<char*>(bytes.data()), bytes.size()};
  const iovec remote{std::bit_cast<void*>(to), bytes.size()};
  return std::cmp_equal(process_vm_writev(pid_, &local, 1, &remote, 1, 0), bytes.size());
}

// A thread's state is freed when it ends. One that has a frame is still many steps from that.
bool ScriptRequest::is_running_python() {
  return memory_->pointer(frame_at_) != Address::Null &&
         memory_->read<uint64_t>(serial_at_) == thread_.serial &&
         memory_->pointer(pthread_at_) == thread_.pthread;
}

// Only the lowest byte of each word is written, on processors that have it first.
bool ScriptRequest::send() {
  constexpr uint8_t kPleaseStop = 1U << 5U;
  if (path_.size() > path_room_ || !is_running_python() || !write(path_at_, path_) ||
      !write(pending_at_, "\1"))
    return false;
  const auto requests = memory_->read<uint8_t>(breaker_at_);
  return requests && write(breaker_at_, std::string(1, static_cast<char>(*requests | kPleaseStop)));
}

bool ScriptRequest::withdraw() {
  return memory_->bytes({path_at_, path_.size()}) == path_ &&
         memory_->read<int32_t>(pending_at_) == 1 && is_running_python() &&
         write(pending_at_, {"\0", 1});
}

}  // namespace truestack
