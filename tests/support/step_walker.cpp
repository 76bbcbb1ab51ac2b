// step_walker PID STEPS: runs the bpf engine's walker without the kernel, and so without
// privileges. It steps each thread through that many machine instructions, walks its stack before
// each and after the last, and prints what it saw as collapsed rows.

#include <elf.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <map>
#include <stdexcept>

#include "engines/bpf/decoder.h"
#include "host_walker.h"

namespace truestack {
namespace {

struct Target {
  explicit Target(pid_t pid)
      : memory(pid), runtime(RuntimeLocator().locate(pid, memory, true).value()) {}

  ProcessMemory memory;
  Runtime runtime;
  Decoder decoder;
  Stacks stacks;
};

Target* target = nullptr;

const ts_event& walk(pid_t tid, const ts_program& program) {
  user_regs_struct registers{};
  iovec all{&registers, sizeof registers};
  ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &all);
#ifdef __aarch64__
  uint64_t thread_pointer = 0;
  iovec one{&thread_pointer, sizeof thread_pointer};
  ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &one);
  return *host_walk(&program, thread_pointer, registers.sp);
#else
  return *host_walk(&program, registers.fs_base, registers.rsp);
#endif
}

std::string row_of(const Reading& reading) {
  Stacks& stacks = target->stacks;
  std::string row;
  for (const ThreadStack& stack : reading.stacks) {
    if (stack.is_truncated) row += ";[truncated]";
    for (const PythonFrame& each : stack.frames) {
      if (!each.is_visible()) continue;
      const Frame frame = stacks[each.code->code.intern_frame(stacks, each.unit, false)];
      const Function& function = stacks[frame.function];
      row += fmt::format(";{} ({}:{})", stacks[function.name], stacks[function.file], frame.line);
    }
    if (stack.is_unsure) row += ";[unsure]";
  }
  return row.empty() ? "[no frames]" : row.substr(1);
}

void step_through(pid_t tid, int steps, std::map<std::string, int>& rows) {
  const ts_program program = program_for_kernel(target->runtime);
  if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) throw std::runtime_error("cannot trace the target");
  ptrace(PTRACE_INTERRUPT, tid, 0, 0);
  for (int step = 0; step <= steps; ++step) {
    waitpid(tid, nullptr, __WALL);
    ++rows[row_of(target->decoder.decode(walk(tid, program)))];
    ptrace(step < steps ? PTRACE_SINGLESTEP : PTRACE_DETACH, tid, 0, 0);
  }
}

}  // namespace
}  // namespace truestack

using truestack::target;

int host_read(void* to, uint32_t size, uint64_t from) {
  return target->memory.read({truestack::Address{from}, size}, to);
}

void host_take_code(const ts_code* code) {
  target->decoder.add_code(*code, target->runtime.layout, target->memory);
}

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: step_walker PID STEPS");
  const pid_t pid = std::stoi(arguments[1]);
  static truestack::Target only(pid);
  target = &only;
  std::map<std::string, int> rows;
  for (const pid_t tid : truestack::list_ids(fmt::format("/proc/{}/task", pid)))
    truestack::step_through(tid, std::stoi(arguments[2]), rows);
  for (const auto& [row, times] : rows) fmt::print("{} {}\n", row, times);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
